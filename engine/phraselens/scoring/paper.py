"""The paper's score: how many images a span has, and how well their labels agree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError

if TYPE_CHECKING:
    from torch import Tensor

MAX_IMAGES = 100


@dataclass(frozen=True)
class PaperScorer:
    """`images` is the paper's N, and `weights` multiply x1, x2 and x3."""

    images: int = 5
    weights: Sequence[float] = (0.5, 0.1, 0.4)

    def __post_init__(self) -> None:
        check_image_count(self.images)
        if len(self.weights) != 3 or not all(map(math.isfinite, self.weights)):
            raise UsageError("--weights takes three numbers, such as 0.5,0.1,0.4.")

    @property
    def needs(self) -> Needs:
        return Needs(self.images)

    def score(self, evidence: Evidence) -> Scores:
        images = evidence.images[evidence.phrase, : self.images]
        return self.score_labels(evidence.labels[images], evidence.noisy[images])

    def score_labels(self, labels: Tensor, noisy: Tensor) -> Scores:
        """Score rows of label numbers, in which 0 is no label."""
        import torch

        ordered = labels.sort(dim=1).values
        begins = torch.ones_like(ordered, dtype=torch.bool)
        begins[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        counts = torch.zeros_like(ordered).scatter_add_(1, begins.cumsum(dim=1) - 1, (ordered > 0).long())
        counts = counts.sort(dim=1).values  # summed in one order, equal counts give equal scores to the last bit
        found = counts.sum(dim=1)
        shares = counts.double() / found.clamp(min=1)[:, None]
        x1, x3 = found - self.images, torch.xlogy(shares, shares).sum(dim=1)
        x2 = (1 - (counts > 0).sum(dim=1)).clamp(max=0)
        w1, w2, w3 = self.weights
        penalty = noisy.sum(dim=1)
        total = squash(w1 * x1.double() + w2 * x2.double() + w3 * x3, penalty) * (found > 0)
        return Scores(total, {"x1": x1, "x2": x2, "x3": x3, "penalty": penalty})


def squash(exponent: Tensor, penalty: Tensor) -> Tensor:
    """Equations 1 and 6: 1 at best, and a tenth of that for each noisy image."""
    return 2 * exponent.sigmoid() * 10 ** -penalty.double()


def check_image_count(images: int) -> None:
    if not 1 <= images <= MAX_IMAGES:
        raise UsageError(f"--images must be between 1 and {MAX_IMAGES}.")
