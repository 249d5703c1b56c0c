"""Fitting the picture stage, on scores from text stages that have not seen the sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.scoring.fused.fitting import Example, Targets, targets_of
from phraselens.scoring.fused.pictures import BY_CONTENT, PictureStage, Sighting, added_by, sightings_of
from phraselens.scoring.fused.scorer import FusedScorer
from phraselens.scoring.fused.weights import for_scoring
from phraselens.scoring.fused.words import LENGTHS

_RIDGE, _RIDGE_BY_CONTENT = 3.0, 300.0  # pictures that were found by content say little that is new


class Recording(NamedTuple):
    seen: Sighting
    targets: Targets
    weight: float = 1.0


@dataclass
class Recorder:
    """Answers as `scorer` does, and keeps what a picture stage would learn from. `examples` go by their text."""

    scorer: FusedScorer
    examples: Mapping[str, Example]
    recordings: list[Recording] = field(default_factory=list)

    @property
    def needs(self) -> Needs:
        return self.scorer.needs

    def score(self, evidence: Evidence) -> Scores:
        scores = self.scorer.score(evidence)
        if sightings := sightings_of(evidence, scores.paper):
            grids = [
                targets_of(self.examples[words.text], np.ones((len(words.words), LENGTHS), bool))
                for words in evidence.sentences
                if words.words
            ]
            targets = Targets.joined(grids).at(evidence.first, evidence.length - 1)
            self.recordings += [Recording(seen, targets) for seen in sightings]
        return scores


def fit_pictures(recordings: Sequence[Recording]) -> dict[str, PictureStage]:
    """A stage for each kind among these."""
    kinds = sorted({recording.seen.kind for recording in recordings})
    return {kind: _fit([own for own in recordings if own.seen.kind == kind]) for kind in kinds}


def _fit(recordings: Sequence[Recording]) -> PictureStage:
    features = torch.cat([own.seen.features[own.seen.trust > 0] for own in recordings])
    with torch.random.fork_rng(devices=[]):
        stage = PictureStage(features.shape[1]).double()
    stage.standardise.fit(features)
    for parameter in stage.parameters():
        torch.nn.init.zeros_(parameter)
    ridge = _RIDGE_BY_CONTENT if recordings[0].seen.kind == BY_CONTENT else _RIDGE
    optimiser = torch.optim.LBFGS(stage.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = ridge * stage.weigh.weight.square().sum() + stage.weigh.bias.square().sum() / 10
        for seen, targets, weight in recordings:
            total = total + weight * targets.loss(seen.text + added_by({seen.kind: stage}, [seen]), seen.sentence)
        total.backward()
        return total

    optimiser.step(loss)
    return for_scoring(stage)
