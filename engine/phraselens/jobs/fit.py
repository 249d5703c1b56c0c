"""Adapting the fused scorer to a user's own idea of a concept."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from phraselens.contracts import Scorer, TextEncoder, TextModels
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.errors import PhraselensError, UsageError
from phraselens.evaluation.judging import Evaluation, judge
from phraselens.inputs.gold import Gold
from phraselens.jobs.folds import FOLDS, even_folds
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.spans import Chunk, cut
from phraselens.records import Result, StrPath
from phraselens.scoring.fused.fitting import Corpus, Doubts, Example, Recipe
from phraselens.scoring.fused.languages import is_english
from phraselens.scoring.fused.picture_fitting import Recorder, fit_pictures
from phraselens.scoring.fused.scorer import FusedScorer
from phraselens.scoring.fused.shortlist import owners_of, with_spans
from phraselens.scoring.fused.weights import TextStages, Weights, holds_weights, shipped_weights
from phraselens.scoring.fused.words import LENGTHS
from phraselens.text import Words

log = logging.getLogger("phraselens")
_MARKS_COMPLETE = 0.3  # a reader who marks one answer right may pass over another


def fit(
    gold: Sequence[Gold],
    output: StrPath,
    extractor: Extractor | None = None,
    *,
    progress: Callable[[], object] = lambda: None,
) -> list[Evaluation]:
    """Write a scorer fitted to gold or to marks, and return the figures before and, cross-validated, after.

    `extractor` gives the text model, the span rules and the store. If it has a source, the picture stage is fitted too.
    """
    if not Path(output).parent.is_dir() or (Path(output).exists() and not holds_weights(output)):
        raise UsageError(f"Cannot write {output}: its folder is missing, or it exists and is not a scorer.")
    extractor = extractor or Extractor()
    if extractor.rules.longest(remote=True) > LENGTHS:
        raise UsageError(f"`fit` learns spans of up to {LENGTHS} words. Lower --max-words.")
    gold, chunk = _usable(gold, extractor)
    examples = [_example(item, words) for item, words in zip(gold, chunk.words, strict=True)]
    encoder = _encoder(extractor.text_models, chunk.words)
    allowed = chunk.grid()
    corpus = Corpus(examples, np.pad(allowed, ((0, 0), (0, LENGTHS - allowed.shape[1]))), encoder)
    _check_answers(corpus, sum(len(item.spans) for item in gold))
    shipped = next((own for own in shipped_weights().text if own.fingerprint == encoder.fingerprint), None)
    folds = even_folds(gold)
    *by_fold, final = _fit_text(corpus, torch.tensor(folds), shipped, progress)
    held = [[item.sentence for item, at in zip(gold, folds, strict=True) if at == fold] for fold in range(FOLDS)]

    def held_out(scorers: Sequence[Scorer]) -> list[Result]:
        runs = [extractor.with_scorer(scorer).stream(own) for scorer, own in zip(scorers, held, strict=True)]
        return [next(runs[fold]) for fold in folds]

    by_text = {example.words.text: example for example in examples}
    recorders = [Recorder(FusedScorer(weights=Weights([stages])), by_text) for stages in by_fold]
    after = held_out(recorders)
    if reason := next((result.reason for result in after if result.reason), None):
        raise PhraselensError(f"Nothing was fitted, since {reason}.")

    def with_pictures(stages: TextStages, without: Recorder | None) -> Weights:
        return Weights([stages], fit_pictures([x for own in recorders if own is not without for x in own.recordings]))

    weights = with_pictures(final, None)
    if weights.pictures:
        after = held_out([FusedScorer(weights=own) for own in map(with_pictures, by_fold, recorders)])
    weights.save(output)
    before = [judge("before", gold, extractor.with_scorer("fused").extract(chunk.sentences))] if shipped else []
    return [*before, judge("after", gold, after)]


def _usable(gold: Sequence[Gold], extractor: Extractor) -> tuple[list[Gold], Chunk]:
    """Of one text's several entries, as in two files of marks, the last holds."""
    distinct = list({item.sentence.text: item for item in gold}.values())
    chunk = cut([item.sentence for item in distinct], extractor.rules)
    kept = [distinct[number] for number in with_spans(owners_of(chunk.words), chunk.grid())]
    if len(kept) < FOLDS:
        raise UsageError(f"`fit` needs at least {FOLDS} different sentences, and does better with 50.")
    return kept, cut([item.sentence for item in kept], extractor.rules)


def _example(gold: Gold, words: Words) -> Example:
    complete = 1.0 if gold.wrong is None else _MARKS_COMPLETE if gold.spans else 0.0
    return Example(words, dict.fromkeys(gold.spans, 1.0), gold.wrong or (), complete)


def _encoder(models: TextModels, sentences: Sequence[Words]) -> TextEncoder:
    is_mostly_english = sum(map(is_english, sentences)) >= 0.9 * len(sentences)
    return models.open(models.named or (CLIP_MODEL if is_mostly_english else MULTILINGUAL_MODEL))


def _check_answers(corpus: Corpus, given: int) -> None:
    usable = int(corpus.targets.probability[corpus.allowed].count_nonzero())
    advice = f"Answers have up to {LENGTHS} words, and single words need --min-words 1."
    if given and not usable:
        raise UsageError(f"None of the {given:,} gold spans can be an answer. {advice}")
    if usable < given:
        log.warning("%d of the %d gold spans cannot be answers. %s", given - usable, given, advice)


def _fit_text(
    corpus: Corpus, folds: torch.Tensor, start: TextStages | None, progress: Callable[[], object]
) -> list[TextStages]:
    """The stages without each fold, and then with all."""
    recipe = Recipe(epochs=5, rate=3e-3, batch=max(16, len(folds) // 60), least_steps=100)
    parts, words = [folds != fold for fold in range(FOLDS + 1)], []
    for part in parts:
        words.append(corpus.fit_words(part, recipe, start.words if start else None))
        progress()
    doubts = Doubts(corpus, corpus.unseen_logits(folds, words[:FOLDS]))
    gentle = replace(recipe, epochs=2, rate=5e-4, least_steps=20)
    phrases = [doubts.fit(part, gentle, start.phrases if start else None) for part in parts]
    # The phrase stage knows set phrases, which may have nothing to do with this idea of a concept.
    held = [(~part).nonzero()[:, 0] for part in parts[:FOLDS]]
    gain = sum(doubts.loss(None, own) - doubts.loss(stage, own) for stage, own in zip(phrases, held, strict=False))
    return [corpus.stages(word, phrase if gain > 0 else None) for word, phrase in zip(words, phrases, strict=True)]
