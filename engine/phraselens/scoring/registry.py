"""Scorers by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phraselens.contracts import Scorer
from phraselens.errors import UsageError, did_you_mean
from phraselens.scoring.baselines import NpmiScorer
from phraselens.scoring.coherence import ClipScorer
from phraselens.scoring.fused.scorer import FusedScorer
from phraselens.scoring.paper import PaperScorer

_WITH_WEIGHTS: dict[str, Any] = {"paper": PaperScorer, "clip": ClipScorer}


def default_scorer(about_labels: bool) -> str:
    """Weights for the paper's formula, or Watson's replies, ask for the paper's score."""
    return "paper" if about_labels else "fused"


def make_scorer(name: str, images: int | None = None, weights: Sequence[float] | None = None) -> Scorer:
    """`name` may also be a file that `fit` wrote."""
    options: dict[str, Any] = {} if images is None else {"images": images}
    if name == "npmi":
        return NpmiScorer()
    if name in _WITH_WEIGHTS:
        return _WITH_WEIGHTS[name](**options | ({} if weights is None else {"weights": weights}))
    if name != "fused" and not Path(name).is_file():
        near = did_you_mean(name, ["fused", "npmi", *_WITH_WEIGHTS, *map(str, Path().glob("*.safetensors"))])
        raise UsageError(
            f"There is no scorer {name!r}. {near}Use fused, paper, clip, npmi, or a file that `fit` wrote."
        )
    if weights is not None:
        raise UsageError("--weights applies to the paper and clip scorers; fused has fitted weights of its own.")
    return FusedScorer(**options, weights=None if name == "fused" else name)
