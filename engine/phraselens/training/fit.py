"""Adapting the fused scorer to a user's own idea of a concept."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import torch

from phraselens.chunks import Chunk
from phraselens.contracts import Search
from phraselens.errors import UsageError
from phraselens.evaluation.judging import Evaluation, judge
from phraselens.inputs.gold import Gold
from phraselens.pipeline.choose import Choice
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.steps import Pipeline
from phraselens.proposing.network.concepts import ConceptNetwork
from phraselens.proposing.network.encoders.stages import TextStages
from phraselens.records import StrPath
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.registry import ENCODER_DEFAULTS, defaults_of
from phraselens.scoring.weights import Weights, holds_weights, shipped_weights
from phraselens.text import Words
from phraselens.training.concepts import ConceptExamples, fit_networks
from phraselens.training.folds import FOLDS, even_folds
from phraselens.training.gold import usable_gold
from phraselens.training.pictures import SourceExamples, fit_pictures, source_examples
from phraselens.training.targets import Example
from phraselens.training.text import WordExamples, fit_stages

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
        gold: Gold spans or a report's marks. Their types become the kinds. Whatever cannot be used is logged.
        output: The scorer file to write.
        extractor: Gives the text model, the span rules and the store. What its source adds is fitted too.
        progress: Called after each of the six fits.
    """
    if not Path(output).parent.is_dir() or (Path(output).exists() and not holds_weights(output)):
        raise UsageError(f"Cannot write {output}: its folder is missing, or it exists and is not a scorer.")
    extractor = (extractor or Extractor()).with_scorer(FusedScorer())
    encoder = extractor.text_models.named
    defaults = ENCODER_DEFAULTS if encoder else defaults_of(extractor.scorer)
    lengths = extractor.rules.lengths(defaults, extractor.source.traits.is_remote)
    if defaults.max_words and lengths.longest > defaults.max_words:
        raise UsageError(f"`fit` learns spans of up to {defaults.max_words} words. Lower --max-words.")

    gold = usable_gold(gold, lengths)
    chunk = Chunk([item.sentence for item in gold])
    examples = [_example(item, words) for item, words in zip(gold, chunk.words, strict=True)]
    folds = even_folds(gold)
    fitted: Sequence[ConceptNetwork | TextStages]
    if encoder:
        word_examples = WordExamples(examples, chunk.grid(lengths), extractor.text_models.open(encoder))
        fitted = fit_stages(word_examples, torch.tensor(folds), progress)
    else:
        shipped = cast(ConceptNetwork, shipped_weights().text)
        concept_examples = ConceptExamples(examples, [item.types for item in gold], chunk, lengths, shipped)
        fitted = fit_networks(concept_examples, torch.tensor(folds), progress)

    search = extractor.source.start()
    held_out = [[item.sentence for item, at in zip(gold, folds, strict=True) if at == fold] for fold in range(FOLDS)]
    by_text = {example.words.text: example for example in examples}
    sources_by_fold = [
        source_examples(_pipeline(extractor, Weights(fitted[fold]), search), held_out[fold], by_text)
        for fold in range(FOLDS)
    ]
    _with_pictures(fitted[FOLDS], sources_by_fold).save(output)

    choice = Choice.of(defaults)
    results_by_fold = []
    for fold in range(FOLDS):
        weights = _with_pictures(fitted[fold], sources_by_fold[:fold] + sources_by_fold[fold + 1 :])
        results_by_fold.append(_pipeline(extractor, weights, search).stream(held_out[fold], choice))
    after = judge("after", gold, [next(results_by_fold[fold]) for fold in folds])
    if encoder:
        return [after]
    before = judge("before", gold, list(extractor.pipeline(search=search).stream(chunk.sentences, choice)))
    return [before, after]


def _example(gold: Gold, words: Words) -> Example:
    right = dict.fromkeys(gold.spans, 1.0)
    if gold.wrong is None:
        return Example(words, right)
    return Example(words, right, gold.wrong, complete=_MARKS_COMPLETE if right else 0.0)


def _with_pictures(text: ConceptNetwork | TextStages, sources_by_fold: Sequence[Sequence[SourceExamples]]) -> Weights:
    return Weights(text, fit_pictures([examples for fold in sources_by_fold for examples in fold]))


def _pipeline(extractor: Extractor, weights: Weights, search: Search) -> Pipeline:
    return extractor.with_scorer(FusedScorer(weights=weights)).pipeline(search=search)
