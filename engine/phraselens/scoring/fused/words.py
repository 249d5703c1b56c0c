"""Stage 1: a small network gives every span a logit, from a vector for each word and its marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, logsigmoid, pad

from phraselens.contracts import TextEncoder
from phraselens.scoring.fused.marks import CAPITAL, MARKS, marks_of
from phraselens.text import Words, sentence_starts

LENGTHS = 6
_SIZE, _SPAN_SIZE, _LAYERS = 96, 64, 2
_DROPOUT, _WORD_DROPOUT = 0.2, 0.1
_LONGEST_FITTED = 45
_WORDS_AT_ONCE = 1024  # keeps the activations in cache


@dataclass(frozen=True)
class Encoded:
    """Sentences as one run of words. `rows` index `table`, and `counts` say how many words each sentence has."""

    table: Tensor
    rows: Tensor
    marks: Tensor
    counts: Tensor

    @classmethod
    def of(cls, sentences: Sequence[Words], encoder: TextEncoder) -> Self:
        marks = torch.tensor([mark for words in sentences for mark in marks_of(words)])
        vectors = encoder.word_vectors([part for words in sentences for part in _parts(words)])
        return cls(*vectors, marks, torch.tensor([len(words.words) for words in sentences]))

    @cached_property
    def sentence(self) -> Tensor:
        """Each word's sentence."""
        return torch.repeat_interleave(self.counts)

    @cached_property
    def starts(self) -> Tensor:
        return self.counts.cumsum(dim=0) - self.counts

    def take(self, sentences: Tensor) -> tuple["Encoded", Tensor]:
        """Some of the sentences, and the places of their words here."""
        counts = self.counts[sentences]
        shifts = self.starts[sentences] - (counts.cumsum(dim=0) - counts)
        places = shifts.repeat_interleave(counts) + torch.arange(int(counts.sum()))
        return Encoded(self.table, self.rows[places], self.marks[places], counts), places

    def sentence_mean(self, values: Tensor) -> Tensor:
        """For each word, the mean of `values` over its sentence."""
        sums = values.new_zeros(len(self.counts), values.shape[1]).index_add(0, self.sentence, values)
        return (sums / self.counts[:, None]).index_select(0, self.sentence)


def _parts(words: Words) -> Iterator[Words]:
    """A long text goes to the encoder a sentence at a time, as all that the stages were fitted on did."""
    text, listed, starts, ends = words
    cuts = sentence_starts(words) if len(listed) > _LONGEST_FITTED else []
    if not cuts:
        yield words
        return
    for first, stop in pairwise([0, *cuts, len(listed)]):
        start, end = starts[first], starts[stop] if stop < len(listed) else len(text)
        own_starts, own_ends = ([edge - start for edge in edges[first:stop]] for edges in (starts, ends))
        yield Words(text[start:end], listed[first:stop], own_starts, own_ends)


class Standardise(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        self.centre.copy_(rows.float().mean(dim=0))
        self.spread.copy_(rows.float().std(dim=0, correction=0))
        self.spread[self.spread < 1e-4] = 1

    def forward(self, rows: Tensor) -> Tensor:
        return (rows.to(self.centre.dtype) - self.centre) / self.spread


class WordStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.from_vector, self.from_marks = nn.Linear(width, _SIZE), nn.Linear(MARKS + 4, _SIZE)
        self.norms = nn.ModuleList(nn.LayerNorm(_SIZE) for _ in range(_LAYERS + 1))
        self.from_neighbours = nn.ModuleList(nn.Linear(4 * _SIZE, _SIZE) for _ in range(_LAYERS))
        self.from_sentence = nn.Linear(_SIZE, _SIZE)
        self.roles = nn.Linear(_SIZE, 3 * _SPAN_SIZE + 1)
        self.lengths = nn.Parameter(torch.zeros(LENGTHS, _SPAN_SIZE))
        self.logit = nn.Linear(_SPAN_SIZE, 1)
        nn.init.constant_(self.logit.bias, -4)

    def forward(self, text: Encoded, longest: int = LENGTHS) -> Tensor:
        """Words x lengths: the logit of the span that begins at each word. Those that leave a sentence mean nothing."""
        as_first, as_last, as_member, goes_on = self.roles(self._in_context(text)).split(_SPAN_SIZE, dim=1)
        count, later = len(as_first), (0, 0, 0, longest)
        as_last, as_member, goes_on = pad(as_last, later), pad(as_member, later), pad(logsigmoid(goes_on), later)
        members, joined, logits = torch.zeros_like(as_first), as_first.new_zeros(count, 1), []
        for step in range(longest):
            last = slice(step, step + count)
            members = members + as_member[last]
            joined = joined + goes_on[last] if step else joined
            hidden = (as_first + as_last[last]).add_(members, alpha=1 / (step + 1))
            logits.append(self.logit(hidden.add_(self.lengths[min(step, LENGTHS - 1)]).relu_()) + joined)
        return torch.cat(logits, dim=1)

    @torch.no_grad()
    def score(self, text: Encoded, allowed: Tensor) -> Tensor:
        """`forward` for any amount of text, with minus infinity for what is not allowed."""
        sizes = (text.starts // _WORDS_AT_ONCE).unique_consecutive(return_counts=True)[1].tolist()
        parts = torch.arange(len(text.counts)).split(sizes)
        return torch.cat([self(text.take(part)[0], allowed.shape[1]) for part in parts]).where(allowed, -torch.inf)

    def _in_context(self, text: Encoded) -> Tensor:
        states = self.from_vector(self.standardise(text.table.index_select(0, text.rows))) / 2
        if self.training:  # without the word itself, it must learn from case and context
            states = dropout(states, _DROPOUT) * (torch.rand(len(states), 1) > _WORD_DROPOUT)
        marks = (text.marks[:, None] >> torch.arange(MARKS) & 1).to(states.dtype)
        opens = marks.new_zeros(len(marks), 1).index_fill_(0, text.starts, 1)
        closes, capitals = opens.roll(-1, 0), text.sentence_mean(marks[:, CAPITAL, None])
        states = states + 2 * self.from_marks(torch.cat([marks, opens, closes, capitals, capitals.ceil()], dim=1))
        for layer, (norm, mix) in enumerate(zip(self.norms, self.from_neighbours, strict=False), 1):
            own = norm(states)
            before, after = own.roll(1, 0) * (1 - opens), own.roll(-1, 0) * (1 - closes)
            update = mix(torch.cat([before, own, after, own * after], dim=1))
            if layer == _LAYERS:
                update = update + self.from_sentence(text.sentence_mean(own))
            states = states + dropout(gelu(update), _DROPOUT / 2, self.training)
        return self.norms[-1](states)
