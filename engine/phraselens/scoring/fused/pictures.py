"""Stage 3: what a source's images and captions add. A span without a picture keeps the score of its text."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from phraselens.contracts import Evidence
from phraselens.scoring.coherence import mean_cosine, summed
from phraselens.scoring.fused.phrases import best_in_sentence
from phraselens.scoring.fused.words import Standardise

WITH_COUNTS, IMAGES_ONLY = "with_counts", "images_only"
_HALF_TRUSTED = 1000  # images; with few, it is chance which phrases they show, however many captions each has
_PLAIN_HIT = {WITH_COUNTS: 0.3, IMAGES_ONLY: 0.0}  # what having pictures is worth when the favourite has them too


class Sighting(NamedTuple):
    """For each span. `trust` is 0 without a picture; `plain_hit` is from `_PLAIN_HIT`."""

    sentence: Tensor
    text: Tensor
    trust: Tensor
    plain_hit: Tensor
    features: Tensor


def variant_of(evidence: Evidence) -> str:
    return IMAGES_ONLY if evidence.captions is None else WITH_COUNTS


def sighting_of(evidence: Evidence, paper: Tensor) -> Sighting:
    assert evidence.embeddings is not None
    text = evidence.known["words"] + evidence.known["phrases"]
    sums, counts = summed(evidence.embeddings, evidence.images)
    images = counts[evidence.phrase]
    features = {
        "paper": paper,
        "coherence": mean_cosine(sums, counts)[evidence.phrase],
        "one_image": images == 1,
        "image_count": images.clamp(1, 5).log(),
        "length": evidence.length.double().log(),
        "text": text,
        "text_above_even": text.clamp(min=0),
        "behind_the_best": (best_in_sentence(text, evidence.sentence) - text).clamp(max=8),
    }
    trust = (images > 0).double()
    if evidence.captions is not None:
        features |= {"npmi": evidence.known["npmi"], "scarcity": 1 / evidence.matches[evidence.phrase].clamp(min=1)}
        trust *= evidence.scenes / (evidence.scenes + _HALF_TRUSTED)
    plain_hit = torch.full_like(text, _PLAIN_HIT[variant_of(evidence)])
    return Sighting(evidence.sentence, text, trust, plain_hit, torch.stack([*features.values()], dim=1))


class PictureStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise, self.weigh = Standardise(width), nn.Linear(width, 1)

    def forward(self, seen: Sighting) -> Tensor:
        """What to add to each span's logit.

        The lift that the text's favourites get is taken back, since a large source has pictures of anything.
        So pictures decide between spans, and a score means the same with any source.
        """
        lift = self.weigh(self.standardise(seen.features))[:, 0] * seen.trust
        odds = (seen.text - best_in_sentence(seen.text, seen.sentence)).exp()
        zeros = odds.new_zeros(int(seen.sentence.max()) + 1)
        expected = zeros.index_add(0, seen.sentence, odds * lift) / zeros.index_add(0, seen.sentence, odds).clamp(min=1)
        return lift - expected[seen.sentence] * (1 - seen.plain_hit) * (seen.trust > 0)
