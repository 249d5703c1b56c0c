"""Stage 3: what sources add. A span that they know nothing of keeps the score of its text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from phraselens.contracts import Evidence
from phraselens.scoring.coherence import mean_cosine, summed
from phraselens.scoring.fused.phrases import best_in_sentence
from phraselens.scoring.fused.words import Standardise

# Each kind of evidence has a stage of its own.
WITH_COUNTS, IMAGES_ONLY, BY_CONTENT, CORPUS = "with_counts", "images_only", "by_content", "corpus"
PLAIN_HIT = {
    WITH_COUNTS: 0.3,
    IMAGES_ONLY: 0.0,
    BY_CONTENT: 0.0,
    CORPUS: 0.5,
}  # its worth when the favourite has it too
_HALF_TRUSTED = 1000  # images; with few, it is chance which phrases they show, however many captions each has


class Sighting(NamedTuple):
    """For each span. `trust` is 0 without evidence of this kind."""

    kind: str
    sentence: Tensor
    text: Tensor
    trust: Tensor
    features: Tensor


def sightings_of(evidence: Evidence, paper: Tensor | None) -> list[Sighting]:
    known, text = evidence.known, evidence.known["words"] + evidence.known["phrases"]
    behind_the_best = (best_in_sentence(text, evidence.sentence) - text).clamp(max=8)
    of_the_text = [evidence.length.double().log(), text, text.clamp(min=0), behind_the_best]
    kinds: dict[str, tuple[Tensor, list[Tensor]]] = {}
    if evidence.embeddings is not None and paper is not None:
        sums, counts = summed(evidence.embeddings, evidence.images)
        images, likeness = counts[evidence.phrase], evidence.likeness[evidence.phrase]
        seen = [paper, mean_cosine(sums, counts)[evidence.phrase], images == 1, images.clamp(1, 5).log(), *of_the_text]
        rest = (images > 0) & (likeness == 0)
        kinds[BY_CONTENT] = (images > 0) & (likeness > 0), [*seen, likeness]
        if "matches" in known:
            trust = (rest & (known["matches"] > 0)) * known["scenes"].double() / (known["scenes"] + _HALF_TRUSTED)
            kinds[WITH_COUNTS] = trust, [*seen, known["npmi"], 1 / known["matches"].clamp(min=1)]
            rest &= trust == 0
        kinds[IMAGES_ONLY] = rest, seen
    if "uses" in known:  # the sentence itself may be in the corpus, so one use says nothing
        counted = [known["cohesion"], 1 / known["uses"].clamp(min=1), known["extended"]]
        kinds[CORPUS] = known["uses"] > 1, [*of_the_text, *counted]
    return [
        Sighting(kind, evidence.sentence, text, trust.double(), torch.stack(features, dim=1))
        for kind, (trust, features) in kinds.items()
        if trust.any()
    ]


class PictureStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise, self.weigh = Standardise(width), nn.Linear(width, 1)

    def forward(self, seen: Sighting) -> Tensor:
        return self.weigh(self.standardise(seen.features))[:, 0] * seen.trust


def added_by(stages: Mapping[str, PictureStage], sightings: Sequence[Sighting]) -> Tensor:
    """What to add to each span's logit.

    The lift that the text's favourites get is taken back, since a large source has pictures of anything.
    So pictures decide between spans, and a score means the same with any source.
    """
    _, sentence, text, _, _ = sightings[0]
    lift = torch.stack([stages[seen.kind](seen) for seen in sightings]).sum(dim=0)
    taken_back = torch.stack([(seen.trust > 0).double() * (1 - PLAIN_HIT[seen.kind]) for seen in sightings]).sum(dim=0)
    odds = (text - best_in_sentence(text, sentence)).exp()
    zeros = odds.new_zeros(int(sentence.max()) + 1)
    expected = zeros.index_add(0, sentence, odds * lift) / zeros.index_add(0, sentence, odds).clamp(min=1)
    return lift - expected[sentence] * taken_back
