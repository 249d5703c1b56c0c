"""How alike the images of a phrase are, by their embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.scoring.paper import PaperScorer, squash

if TYPE_CHECKING:
    from torch import Tensor

SPREAD = 5.0  # unrelated photos have a cosine near 0.5; this makes them cost about what five different labels do


def summed(vectors: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
    """For each row of image numbers, the sum of their vectors and how many there are."""
    from torch.nn.functional import embedding_bag

    present = images > 0
    counts = present.sum(dim=1)
    return embedding_bag(images[present], vectors, counts.cumsum(dim=0) - counts, mode="sum"), counts.double()


def mean_cosine(sums: Tensor, counts: Tensor) -> Tensor:
    """The mean over all pairs of unit vectors, from their sum. It is 0 where there is no pair."""
    return (sums.square().sum(dim=1).double() - counts) / (counts * (counts - 1)).clamp(min=1) * (counts > 1)


@dataclass(frozen=True)
class ClipScorer(PaperScorer):
    """The paper's score with embedding agreement in place of label agreement, weighted by w2 + w3."""

    images: int = 5
    weights: Sequence[float] = (0.5, 0.1, 0.4)

    @property
    def needs(self) -> Needs:
        return Needs(self.images, embeddings=True)

    def score(self, evidence: Evidence) -> Scores:
        assert evidence.embeddings is not None
        sums, counts = summed(evidence.embeddings, evidence.images)
        coherence = mean_cosine(sums, counts).clamp(max=1)[evidence.phrase]
        x1 = counts[evidence.phrase].long() - self.images
        penalty = evidence.noisy[evidence.images[evidence.phrase]].sum(dim=1)
        w1, w2, w3 = self.weights
        total = squash(w1 * x1.double() + (w2 + w3) * SPREAD * (coherence - 1), penalty)
        return Scores(total, {"x1": x1, "coherence": coherence, "penalty": penalty})
