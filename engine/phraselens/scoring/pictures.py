"""What sources add to a proposal. A span that they know nothing of keeps the score of its text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from phraselens.contracts import Evidence, TextFeatures
from phraselens.proposing.network.candidates import best_in_sentence, sum_by_sentence
from phraselens.proposing.network.standardise import Standardise
from phraselens.scoring.coherence import mean_cosine, summed

# Each kind of source has a stage of its own. Scorer files hold these names.
WITH_COUNTS, IMAGES_ONLY, BY_CONTENT, CORPUS = "with_counts", "images_only", "by_content", "corpus"
# The share of its lift that a span keeps when the text's favourite has the same lift.
KEPT_LIFT = {WITH_COUNTS: 0.3, IMAGES_ONLY: 0.0, BY_CONTENT: 0.0, CORPUS: 0.5}
_HALF_TRUSTED = 1000  # images; with few, it is chance which phrases they show, however many captions each has


class SourceFeatures(NamedTuple):
    """What one kind of source says about each span. `trust` is 0 for a span that it says nothing about."""

    kind: str
    contest: Tensor  # the same number for spans that are rivals
    text_logit: Tensor
    trust: Tensor
    features: Tensor


def source_features(evidence: Evidence, text: TextFeatures, paper: Tensor | None) -> list[SourceFeatures]:
    """An entry for each kind of source that knows any of the spans. `paper` is the paper's score of each."""
    text_logit = text.word_logits + text.phrase_logits
    contest = 2 * evidence.sentence + text.is_rival
    behind_the_best = (best_in_sentence(text_logit, contest) - text_logit).clamp(max=8)
    of_the_text = [evidence.length.double().log(), text_logit, text_logit.clamp(min=0), behind_the_best]
    found = []

    def add(kind: str, trust: Tensor, columns: list[Tensor]) -> None:
        trust = trust * text.is_rival
        if trust.any():
            features = torch.stack(columns, dim=1)
            found.append(SourceFeatures(kind, contest, text_logit, trust.double(), features))

    if evidence.embeddings is not None and paper is not None:
        sums, counts = summed(evidence.embeddings, evidence.images)
        coherence = mean_cosine(sums, counts)[evidence.phrase]
        images = counts[evidence.phrase]
        of_the_pictures = [paper, coherence, images == 1, images.clamp(1, 5).log(), *of_the_text]

        likeness = evidence.likeness[evidence.phrase]
        add(BY_CONTENT, (images > 0) & (likeness > 0), [*of_the_pictures, likeness])

        is_by_caption = (images > 0) & (likeness == 0)
        is_counted = torch.zeros_like(is_by_caption)
        if captions := text.captions:
            is_counted = is_by_caption & (captions.matches > 0)
            trust = is_counted * captions.scenes.double() / (captions.scenes + _HALF_TRUSTED)
            add(WITH_COUNTS, trust, [*of_the_pictures, captions.npmi, 1 / captions.matches.clamp(min=1)])
        add(IMAGES_ONLY, is_by_caption & ~is_counted, of_the_pictures)

    if corpus := text.corpus:
        is_repeated = corpus.matches > 1  # the sentence itself may be in the corpus, so one use says nothing
        add(CORPUS, is_repeated, [*of_the_text, corpus.npmi, 1 / corpus.matches.clamp(min=1), corpus.share_extended])
    return found


class PictureStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.weigh = nn.Linear(width, 1)

    def forward(self, source: SourceFeatures) -> Tensor:
        return self.weigh(self.standardise(source.features))[:, 0] * source.trust


def added_by(stages: Mapping[str, PictureStage], sources: Sequence[SourceFeatures]) -> Tensor:
    """What to add to each span's logit.

    The lift that the text's favourites get is taken back, since a large source has pictures of anything.
    So pictures decide between spans, and a score means the same with any source.
    """
    contest = sources[0].contest
    text_logit = sources[0].text_logit
    lift = torch.stack([stages[source.kind](source) for source in sources]).sum(dim=0)
    shares = [(source.trust > 0).double() * (1 - KEPT_LIFT[source.kind]) for source in sources]
    share_taken_back = torch.stack(shares).sum(dim=0)

    odds = (text_logit - best_in_sentence(text_logit, contest)).exp()
    lift_of_favourites = sum_by_sentence(odds * lift, contest) / sum_by_sentence(odds, contest).clamp(min=1)
    return lift - lift_of_favourites[contest] * share_taken_back
