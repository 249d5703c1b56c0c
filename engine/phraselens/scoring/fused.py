"""The network's logits plus what sources add to them, as a probability."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError
from phraselens.records import StrPath
from phraselens.scoring.paper import PaperScorer, check_image_count

if TYPE_CHECKING:
    from torch import Tensor

    from phraselens.scoring.pictures import SourceFeatures
    from phraselens.scoring.weights import Weights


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
        return Needs(self.images, embeddings=True, counts=True)

    @cached_property
    def fitted(self) -> Weights:
        from phraselens.scoring.weights import load_weights, shipped_weights

        if isinstance(self.weights, str | os.PathLike):
            return load_weights(self.weights)
        return self.weights or shipped_weights()

    def score(self, evidence: Evidence) -> Scores:
        from phraselens.scoring.pictures import CORPUS, source_features

        text = evidence.text_features
        if text is None:
            raise UsageError("FusedScorer scores only the spans that it proposed. To build on it, subclass it.")
        paper = self.paper_scores(evidence)
        sources = source_features(evidence, text, paper)
        parts = {"words": text.word_logits, "phrases": text.phrase_logits}
        parts["pictures"] = self._added_by([source for source in sources if source.kind != CORPUS], text.word_logits)
        if text.corpus:
            parts["corpus"] = self._added_by([source for source in sources if source.kind == CORPUS], text.word_logits)
        return Scores(reduce(add, parts.values()).sigmoid(), parts, paper)

    def paper_scores(self, evidence: Evidence) -> Tensor | None:
        """None if no span has a picture."""
        if not evidence.phrases:
            return None
        return PaperScorer(min(self.images, PaperScorer.images)).score(evidence).total

    def _added_by(self, sources: list[SourceFeatures], logits: Tensor) -> Tensor:
        """A kind of source that the weights were not fitted with adds nothing."""
        from phraselens.scoring.pictures import added_by

        stages = self.fitted.pictures
        fitted_sources = [source for source in sources if source.kind in stages]
        return added_by(stages, fitted_sources) if fitted_sources else logits.new_zeros(len(logits))
