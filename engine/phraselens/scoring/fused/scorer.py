"""The scorer itself: the sum of the three stages' logits, as a probability."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING

from phraselens.contracts import Evidence, Needs, Scores, Shortlister, TextModels
from phraselens.errors import UsageError
from phraselens.records import StrPath
from phraselens.scoring.paper import PaperScorer, check_image_count

if TYPE_CHECKING:
    from phraselens.scoring.fused.weights import Weights

LEAST, LEAST_OF_SEVERAL = 0.03, 0.2


@dataclass(frozen=True)
class FusedScorer:
    """A score is the probability that the span is a concept. `weights` are a file that `fit` wrote, or what it gave."""

    images: int = 5
    weights: Weights | StrPath | None = None

    def __post_init__(self) -> None:
        check_image_count(self.images)
        if isinstance(self.weights, Mapping):
            raise UsageError("FusedScorer no longer takes weights by feature name. Pass a file that `fit` wrote.")

    @property
    def needs(self) -> Needs:
        return Needs(self.images, embeddings=True, counts=True, shortlister=self._shortlister)

    @cached_property
    def fitted(self) -> Weights:
        from phraselens.scoring.fused.weights import load_weights, shipped_weights

        if isinstance(self.weights, str | os.PathLike):
            return load_weights(self.weights)
        return self.weights or shipped_weights()

    def _shortlister(self, models: TextModels) -> Shortlister:
        from phraselens.scoring.fused.shortlist import TextShortlister

        return TextShortlister(self.fitted, models)

    def score(self, evidence: Evidence) -> Scores:
        from phraselens.scoring.fused.pictures import CORPUS, added_by, sightings_of

        parts, stages, paper = {name: evidence.known[name] for name in ("words", "phrases")}, self.fitted.pictures, None
        if evidence.phrases:
            paper = PaperScorer(min(self.images, PaperScorer.images)).score(evidence).total
        sightings = [seen for seen in sightings_of(evidence, paper) if seen.kind in stages]
        for name in ("pictures", CORPUS) if "uses" in evidence.known else ("pictures",):
            own = [seen for seen in sightings if (seen.kind == CORPUS) == (name == CORPUS)]
            parts[name] = added_by(stages, own) if own else parts["words"] * 0
        return Scores(reduce(add, parts.values()).sigmoid(), parts, paper, LEAST, LEAST_OF_SEVERAL)
