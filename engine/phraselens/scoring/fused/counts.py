"""Which of all the spans the captions of a collection, or the sentences of a corpus, favour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from phraselens.contracts import PhraseCounts
from phraselens.scoring.baselines import npmi
from phraselens.scoring.fused.phrases import Candidates, rank_in_sentence
from phraselens.scoring.fused.words import Encoded
from phraselens.text import Words

_FAVOURED, _LEAST_NPMI, _LEAST_LOGIT = 3, 0.15, -12.0


class Counted(NamedTuple):
    """Words x lengths. `scenes` are those of the collection that counted the span."""

    matches: Tensor
    npmi: Tensor
    scenes: Tensor

    def favoured(self, logits: Tensor, text: Encoded) -> Tensor:
        """The few spans of each sentence whose words keep together best, unless stage 1 has ruled them out."""
        chosen = (self.matches > 1) & (self.npmi > _LEAST_NPMI) & (logits > _LEAST_LOGIT)
        spans = Candidates.at(chosen, self.npmi, text)
        return chosen.masked_scatter(chosen, rank_in_sentence(spans.logit, spans.sentence) < _FAVOURED)

    def or_else(self, later: "Counted") -> "Counted":
        """Each span as the first that holds it has counted it, since that is where its pictures come from."""
        return Counted._make(own.where(self.matches > 0, other) for own, other in zip(self, later, strict=True))

    def share_extended(self) -> Tensor:
        """How much of a span's count it owes to the span one word longer. A fragment of a term owes it all."""
        to_the_right = pad(self.matches[:, 1:], (0, 1))
        return (to_the_right.maximum(to_the_right.roll(1, 0)) - 1).clamp(min=0).double() / self.matches.clamp(min=1)


def count_spans(sentences: Sequence[Words], text: Encoded, longest: int, bodies: Sequence[PhraseCounts]) -> Counted:
    """In these bodies of text, taken as one."""
    words = [word for sentence in sentences for word in sentence.words]
    matches, strengths = np.zeros((len(words), longest), int), np.zeros((len(words), longest))
    goes_on = (text.sentence[1:] == text.sentence[:-1]).numpy()
    firsts, total = np.arange(len(words)), sum(body.captions for body in bodies)
    for step in range(longest):
        if not len(firsts):
            break
        phrases = [" ".join(words[first : first + step + 1]) for first in firsts.tolist()] if step else words
        matches[firsts, step] = np.sum([body.count(phrases) for body in bodies], axis=0)
        is_held = matches[:, step] > 0  # a longer span can be held only if both of those inside it are
        if step:
            strengths[is_held, step] = _npmi(matches, np.flatnonzero(is_held), step, total)
        firsts = np.flatnonzero(is_held[:-1] & is_held[1:] & goes_on)
    scenes = torch.tensor(sum(body.scenes for body in bodies)).expand(matches.shape)
    return Counted(torch.from_numpy(matches), torch.from_numpy(strengths), scenes)


def _npmi(matches: np.ndarray, firsts: np.ndarray, step: int, total: int) -> np.ndarray:
    apart = np.max([matches[firsts, cut] * matches[firsts + cut + 1, step - cut - 1] for cut in range(step)], axis=0)
    return npmi(matches[firsts, step], apart, total)
