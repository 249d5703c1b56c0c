"""Which spans the captions of a collection, or the sentences of a corpus, favour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from phraselens.chunks import Chunk
from phraselens.contracts import CaptionCounts, CorpusCounts, PhraseCounts
from phraselens.proposing.collocation import npmi
from phraselens.proposing.network.candidates import Candidates, rank_in_sentence

_MOST_FAVOURED = 3
_LEAST_NPMI = 0.15
_LEAST_LOGIT = -12.0


class SpanCounts(NamedTuple):
    """Words x lengths. `scenes` are those of the collection that counted the span."""

    matches: Tensor
    npmi: Tensor
    scenes: Tensor

    def favoured(self, logits: Tensor, sentence_of_word: Tensor) -> Tensor:
        """The few spans of each sentence whose words keep together best, unless the word stage has ruled them out."""
        is_possible = (self.matches > 1) & (self.npmi > _LEAST_NPMI) & (logits > _LEAST_LOGIT)
        spans = Candidates.at(is_possible, logits, sentence_of_word)
        is_favoured = rank_in_sentence(self.npmi[is_possible], spans.sentence) < _MOST_FAVOURED
        return is_possible.masked_scatter(is_possible, is_favoured)

    def or_else(self, later: "SpanCounts") -> "SpanCounts":
        """A span is counted by the first collection that holds it, since that is where its pictures come from."""
        is_held = self.matches > 0
        return SpanCounts._make(first.where(is_held, second) for first, second in zip(self, later, strict=True))

    def in_captions(self, is_chosen: Tensor) -> CaptionCounts:
        return CaptionCounts(self.matches[is_chosen], self.npmi[is_chosen], self.scenes[is_chosen])

    def in_corpus(self, is_chosen: Tensor) -> CorpusCounts:
        with_next_word = pad(self.matches[:, 1:], (0, 1))
        with_previous_word = with_next_word.roll(1, 0)
        in_longer_span = (with_next_word.maximum(with_previous_word) - 1).clamp(min=0)
        share_extended = in_longer_span.double() / self.matches.clamp(min=1)
        return CorpusCounts(self.matches[is_chosen], self.npmi[is_chosen], share_extended[is_chosen])


def count_spans(chunk: Chunk, longest: int, bodies: Sequence[PhraseCounts]) -> SpanCounts:
    """Count every span in these bodies of text, taken as one."""
    words = chunk.all_words
    captions = sum(body.captions for body in bodies)
    matches = np.zeros((len(words), longest), int)
    npmis = np.zeros((len(words), longest))
    has_next_word = chunk.sentence_of_word[1:] == chunk.sentence_of_word[:-1]

    firsts = np.arange(len(words))
    for length in range(1, longest + 1):
        if not len(firsts):
            break
        phrases = words if length == 1 else [" ".join(words[first : first + length]) for first in firsts.tolist()]
        matches[firsts, length - 1] = np.sum([body.count(phrases) for body in bodies], axis=0)
        is_held = matches[:, length - 1] > 0
        if length > 1:
            npmis[is_held, length - 1] = _npmi(matches, np.flatnonzero(is_held), length, captions)
        # A longer span can be held only if both of those inside it are.
        firsts = np.flatnonzero(is_held[:-1] & is_held[1:] & has_next_word)

    scenes = torch.tensor(sum(body.scenes for body in bodies)).expand(matches.shape)
    return SpanCounts(torch.from_numpy(matches), torch.from_numpy(npmis), scenes)


def _npmi(matches: np.ndarray, firsts: np.ndarray, length: int, captions: int) -> np.ndarray:
    products = []
    for left in range(1, length):
        right = length - left
        products.append(matches[firsts, left - 1] * matches[firsts + left, right - 1])
    return npmi(matches[firsts, length - 1], np.max(products, axis=0), captions)
