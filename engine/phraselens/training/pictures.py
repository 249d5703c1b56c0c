"""Fitting what each kind of source adds, on scores from text stages that have not seen the sentences."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from phraselens.chunks import Chunk
from phraselens.errors import PhraselensError
from phraselens.pipeline.spans import batches_of
from phraselens.pipeline.steps import Pipeline
from phraselens.proposing.network.proposer import MAX_WORDS
from phraselens.records import Sentence
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.pictures import BY_CONTENT, PictureStage, SourceFeatures, added_by, source_features
from phraselens.scoring.weights import for_scoring
from phraselens.training.targets import Example, Targets

_RIDGE = 3.0
_RIDGE_BY_CONTENT = 300.0  # pictures that were found by content say little that is new


class SourceExamples(NamedTuple):
    """What one kind of source said about the spans of a chunk, and their targets."""

    source: SourceFeatures
    targets: Targets
    weight: float = 1.0


def source_examples(
    pipeline: Pipeline, sentences: Iterable[Sentence], examples: Mapping[str, Example]
) -> list[SourceExamples]:
    """Gather the evidence that the pipeline's `FusedScorer` would read. `examples` go by their text."""
    assert isinstance(pipeline.scorer, FusedScorer)
    traits = pipeline.observer.source.traits
    if not traits.has_pictures and not traits.counts:  # there is no source, so the text need not be read
        return []
    found = []
    for batch in batches_of(sentences, traits.is_remote):
        gathered = pipeline.gather(Chunk(batch))
        if reason := next(iter(gathered.failures.values()), None):
            raise PhraselensError(f"Nothing was fitted, since {reason}.")
        evidence = pipeline.evidence(gathered)
        if not len(evidence.first) or not evidence.text_features:
            continue
        in_chunk = [examples[words.text] for words in evidence.sentences if words.words]
        every_span = [np.ones((len(example.words.words), MAX_WORDS), bool) for example in in_chunk]
        targets = Targets.of(in_chunk, every_span).at(evidence.first, evidence.length - 1)
        sources = source_features(evidence, evidence.text_features, pipeline.scorer.paper_scores(evidence))
        found += [SourceExamples(source, targets) for source in sources]
    return found


def fit_pictures(examples: Sequence[SourceExamples]) -> dict[str, PictureStage]:
    """A stage for each kind of source among these."""
    kinds = sorted({example.source.kind for example in examples})
    return {kind: _fit(kind, [example for example in examples if example.source.kind == kind]) for kind in kinds}


def _fit(kind: str, examples: Sequence[SourceExamples]) -> PictureStage:
    features = torch.cat([source.features[source.trust > 0] for source, _, _ in examples])
    with torch.random.fork_rng(devices=[]):
        stage = PictureStage(features.shape[1]).double()
    stage.standardise.fit(features)
    for parameter in stage.parameters():
        torch.nn.init.zeros_(parameter)
    ridge = _RIDGE_BY_CONTENT if kind == BY_CONTENT else _RIDGE
    optimiser = torch.optim.LBFGS(stage.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = ridge * stage.weigh.weight.square().sum() + stage.weigh.bias.square().sum() / 10
        for source, targets, weight in examples:
            logits = source.text_logit + added_by({kind: stage}, [source])
            total = total + weight * targets.loss(logits, source.contest)
        total.backward()
        return total

    optimiser.step(loss)
    return for_scoring(stage)
