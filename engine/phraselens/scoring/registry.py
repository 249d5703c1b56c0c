"""Scorers by name."""

from collections.abc import Sequence
from typing import Any

from phraselens.contracts import Scorer
from phraselens.errors import UsageError
from phraselens.scoring.baselines import NpmiScorer
from phraselens.scoring.coherence import ClipScorer
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.paper import PaperScorer

SCORERS: dict[str, Any] = {"paper": PaperScorer, "clip": ClipScorer, "fused": FusedScorer}


def make_scorer(name: str, images: int | None = None, weights: Sequence[float] | None = None) -> Scorer:
    if name == "npmi":
        return NpmiScorer()
    if name not in SCORERS:
        raise UsageError(f"Unknown scorer {name!r}. Use {', '.join(SCORERS)} or npmi.")
    if weights is not None and name == "fused":
        raise UsageError("--weights applies to the paper and clip scorers; fused has fitted weights of its own.")
    options = {"images": images, "weights": weights}
    return SCORERS[name](**{option: value for option, value in options.items() if value is not None})
