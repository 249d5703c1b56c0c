"""Adapting the fused scorer to a user's own idea of a concept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from phraselens.chunks import Chunk
from phraselens.contracts import Search, TextEncoder, TextModels
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.errors import UsageError
from phraselens.evaluation.judging import Evaluation, judge
from phraselens.inputs.gold import Gold
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.steps import Pipeline
from phraselens.proposing.network.languages import is_english
from phraselens.proposing.network.stages import TextStages
from phraselens.proposing.network.words import LENGTHS
from phraselens.records import StrPath
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.weights import Weights, holds_weights, shipped_weights
from phraselens.text import Words
from phraselens.training.folds import FOLDS, even_folds
from phraselens.training.gold import usable_gold
from phraselens.training.loop import Recipe
from phraselens.training.pictures import SourceExamples, fit_pictures, source_examples
from phraselens.training.targets import Example
from phraselens.training.text import PhraseExamples, WordExamples

_MARKS_COMPLETE = 0.3  # a reader who marks one answer right may pass over another


def fit(
    gold: Sequence[Gold],
    output: StrPath,
    extractor: Extractor | None = None,
    *,
    progress: Callable[[], object] = lambda: None,
) -> list[Evaluation]:
    """Write a scorer fitted to gold or to marks, and return the figures before and, cross-validated, after.

    Args:
        gold: Gold spans or a report's marks. Whatever cannot be used is logged.
        output: The scorer file to write.
        extractor: Gives the text model, the span rules and the store. What its source adds is fitted too.
        progress: Called after each of the six fits.
    """
    if not Path(output).parent.is_dir() or (Path(output).exists() and not holds_weights(output)):
        raise UsageError(f"Cannot write {output}: its folder is missing, or it exists and is not a scorer.")
    extractor = (extractor or Extractor()).with_scorer(FusedScorer())
    if extractor.lengths.longest > LENGTHS:
        raise UsageError(f"`fit` learns spans of up to {LENGTHS} words. Lower --max-words.")

    gold = usable_gold(gold, extractor.lengths)
    chunk = Chunk([item.sentence for item in gold])
    examples = [_example(item, words) for item, words in zip(gold, chunk.words, strict=True)]
    encoder = _encoder(extractor.text_models, chunk.words)
    shipped = next((stages for stages in shipped_weights().text if stages.fingerprint == encoder.fingerprint), None)

    folds = even_folds(gold)
    word_examples = WordExamples(examples, chunk.grid(extractor.lengths), encoder)
    *text_by_fold, final_text = _fit_text(word_examples, torch.tensor(folds), shipped, progress)

    search = extractor.source.start()
    held_out = [[item.sentence for item, at in zip(gold, folds, strict=True) if at == fold] for fold in range(FOLDS)]
    by_text = {example.words.text: example for example in examples}
    sources_by_fold = [
        source_examples(_pipeline(extractor, Weights([stages]), search), sentences, by_text)
        for stages, sentences in zip(text_by_fold, held_out, strict=True)
    ]
    _with_pictures(final_text, sources_by_fold).save(output)

    choice = extractor.choice("auto", min_score=None, explain=False, runners_up=None)
    results_by_fold = []
    for fold, stages in enumerate(text_by_fold):
        weights = _with_pictures(stages, sources_by_fold[:fold] + sources_by_fold[fold + 1 :])
        results_by_fold.append(_pipeline(extractor, weights, search).stream(held_out[fold], choice))
    after = judge("after", gold, [next(results_by_fold[fold]) for fold in folds])
    if not shipped:
        return [after]
    before = judge("before", gold, list(extractor.pipeline(search=search).stream(chunk.sentences, choice)))
    return [before, after]


def _example(gold: Gold, words: Words) -> Example:
    right = dict.fromkeys(gold.spans, 1.0)
    if gold.wrong is None:
        return Example(words, right)
    return Example(words, right, gold.wrong, complete=_MARKS_COMPLETE if right else 0.0)


def _encoder(models: TextModels, sentences: Sequence[Words]) -> TextEncoder:
    is_mostly_english = sum(map(is_english, sentences)) >= 0.9 * len(sentences)
    return models.open(models.named or (CLIP_MODEL if is_mostly_english else MULTILINGUAL_MODEL))


def _fit_text(
    examples: WordExamples, folds: torch.Tensor, start: TextStages | None, progress: Callable[[], object]
) -> list[TextStages]:
    """The stages without each fold, and then with all."""
    training_sets = [folds != fold for fold in range(FOLDS + 1)]
    recipe = Recipe(epochs=5, rate=3e-3, batch=max(16, len(folds) // 60), least_steps=100)
    word_stages = []
    for is_used in training_sets:
        word_stages.append(examples.fit(is_used, recipe, start.words if start else None))
        progress()

    phrase_examples = PhraseExamples(examples, examples.held_out_logits(folds, word_stages[:FOLDS]))
    gentle = replace(recipe, epochs=2, rate=5e-4, least_steps=20)
    phrase_stages = [
        phrase_examples.fit(is_used, gentle, start.phrases if start else None) for is_used in training_sets
    ]

    # The phrase stage knows set phrases, which may have nothing to do with this idea of a concept.
    gain = 0.0
    for fold, stage in enumerate(phrase_stages[:FOLDS]):
        held_out = (folds == fold).nonzero()[:, 0]
        gain += float(phrase_examples.loss(None, held_out) - phrase_examples.loss(stage, held_out))
    pairs = zip(word_stages, phrase_stages, strict=True)
    return [examples.stages(words, phrases if gain > 0 else None) for words, phrases in pairs]


def _with_pictures(text: TextStages, sources_by_fold: Sequence[Sequence[SourceExamples]]) -> Weights:
    return Weights([text], fit_pictures([examples for fold in sources_by_fold for examples in fold]))


def _pipeline(extractor: Extractor, weights: Weights, search: Search) -> Pipeline:
    return extractor.with_scorer(FusedScorer(weights=weights)).pipeline(search=search)
