"""Which of all the spans a collection's captions favour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import PhraseCounts
from phraselens.scoring.baselines import npmi
from phraselens.scoring.fused.phrases import Candidates, rank_in_sentence
from phraselens.scoring.fused.words import Encoded
from phraselens.text import Words
from phraselens_models.streams import Recent

_FAVOURED, _LEAST_NPMI, _LEAST_LOGIT = 3, 0.15, -12.0


class Counted(NamedTuple):
    """Words x lengths."""

    matches: Tensor
    npmi: Tensor

    def favoured(self, logits: Tensor, text: Encoded) -> Tensor:
        """The few spans of each sentence whose words keep together best, unless stage 1 has ruled them out."""
        chosen = (self.matches > 1) & (self.npmi > _LEAST_NPMI) & (logits > _LEAST_LOGIT)
        spans = Candidates.at(chosen, self.npmi, text)
        return chosen.masked_scatter(chosen, rank_in_sentence(spans.logit, spans.sentence) < _FAVOURED)


def count_spans(
    sentences: Sequence[Words], text: Encoded, longest: int, counts: PhraseCounts, known: Recent[str, int]
) -> Counted:
    words = [word for sentence in sentences for word in sentence.words]
    matches, strengths = np.zeros((len(words), longest), int), np.zeros((len(words), longest))
    goes_on = (text.sentence[1:] == text.sentence[:-1]).numpy()
    firsts = np.arange(len(words))
    for step in range(longest):
        phrases = [" ".join(words[first : first + step + 1]) for first in firsts.tolist()]
        matches[firsts, step] = [*map(known.get(phrases, counts.count).__getitem__, phrases)]
        is_held = matches[:, step] > 0  # a longer span can be held only if both of those inside it are
        firsts = np.flatnonzero(is_held[:-1] & is_held[1:] & goes_on)
    listed = matches.tolist()
    for first, step in np.argwhere(matches).tolist():
        strengths[first, step] = npmi(lambda a, b: listed[a][b - a - 1], first, first + step + 1, counts.captions)
    return Counted(torch.from_numpy(matches), torch.from_numpy(strengths))
