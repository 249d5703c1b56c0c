"""A log-linear score over caption statistics and image coherence."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError
from phraselens.scoring.paper import check_image_count

if TYPE_CHECKING:
    from torch import Tensor


@cache
def shipped(name: str) -> Any:
    return json.loads(files(__package__).joinpath(f"{name}.json").read_bytes())


@dataclass(frozen=True)
class FusedScorer:
    """Scores run from 0 to 1 and compare across sentences. `weights` replace the shipped ones, by feature name."""

    images: int = 20
    weights: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        check_image_count(self.images)

    @property
    def needs(self) -> Needs:
        return Needs(self.images, labels=False, embeddings=True, words=True, counts=True)

    def features(self, evidence: Evidence) -> dict[str, Tensor]:
        from phraselens.scoring import features

        found = features.shape_features(evidence)
        if evidence.statistics is not None:
            found |= features.caption_features(evidence)
        return found | features.image_features(evidence, _centre(evidence))

    def score(self, evidence: Evidence) -> Scores:
        weights = self.weights or shipped("weights")["images_only" if evidence.statistics is None else "with_counts"]
        features = self.features(evidence)
        parts = {name: weight * features[name] for name, weight in weights.items() if name != "bias"}
        logit = sum(parts.values(), start=features["length"] * 0 + weights.get("bias", 0))
        return Scores(logit.sigmoid(), parts)


def _centre(evidence: Evidence) -> Tensor:
    import torch

    if evidence.centre is not None:
        return evidence.centre
    if evidence.embedding_space != shipped("centre")["weights_sha256"]:
        raise UsageError("On a source without phrase counts, --scorer fused works only with the default --clip-model.")
    return torch.tensor(shipped("centre")["mean_embedding"])
