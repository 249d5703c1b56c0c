"""The word stage: a small network gives every span a logit, from a vector for each word and its marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu

from phraselens.contracts import TextEncoder
from phraselens.proposing.network.marks import CAPITAL, MARKS, marks_of
from phraselens.proposing.network.spans import SpanScorer
from phraselens.proposing.network.standardise import Standardise
from phraselens.text import Words, sentence_starts

LENGTHS = 6  # the longest span that is fitted, in words
_SIZE, _LAYERS = 96, 2
_DROPOUT, _WORD_DROPOUT = 0.2, 0.1
_LONGEST_FITTED_SENTENCE = 45
_WORDS_AT_ONCE = 1024  # keeps the activations in cache


@dataclass(frozen=True)
class EncodedText:
    """Sentences as one run of words."""

    table: Tensor  # [vectors, width]
    rows: Tensor  # [words] each word's row of the table
    marks: Tensor  # [words]
    word_counts: Tensor  # [sentences]

    @classmethod
    def of(cls, sentences: Sequence[Words], encoder: TextEncoder) -> Self:
        table, rows = encoder.word_vectors([part for words in sentences for part in _split_if_long(words)])
        marks = torch.tensor([mark for words in sentences for mark in marks_of(words)])
        word_counts = torch.tensor([len(words.words) for words in sentences])
        return cls(table, rows, marks, word_counts)

    @cached_property
    def sentence_of_word(self) -> Tensor:
        return torch.repeat_interleave(self.word_counts)

    @cached_property
    def first_words(self) -> Tensor:
        return self.word_counts.cumsum(dim=0) - self.word_counts

    def take(self, sentences: Tensor) -> tuple["EncodedText", Tensor]:
        """Some of the sentences, and the places of their words in this text."""
        word_counts = self.word_counts[sentences]
        new_first_words = word_counts.cumsum(dim=0) - word_counts
        shifts = self.first_words[sentences] - new_first_words
        places = shifts.repeat_interleave(word_counts) + torch.arange(int(word_counts.sum()))
        return EncodedText(self.table, self.rows[places], self.marks[places], word_counts), places

    def sentence_mean(self, values: Tensor) -> Tensor:
        """For each word, the mean of `values` over its sentence."""
        zeros = values.new_zeros(len(self.word_counts), values.shape[1])
        means = zeros.index_add(0, self.sentence_of_word, values) / self.word_counts[:, None]
        return means.index_select(0, self.sentence_of_word)


def _split_if_long(words: Words) -> Iterator[Words]:
    """A long text goes to the encoder a sentence at a time, as the text that the stages were fitted on did."""
    count = len(words.words)
    cuts = sentence_starts(words) if count > _LONGEST_FITTED_SENTENCE else []
    if not cuts:
        yield words
        return
    for first, stop in pairwise([0, *cuts, count]):
        start = words.starts[first]
        end = words.starts[stop] if stop < count else len(words.text)
        starts = [edge - start for edge in words.starts[first:stop]]
        ends = [edge - start for edge in words.ends[first:stop]]
        yield Words(words.text[start:end], words.words[first:stop], starts, ends)


class WordStage(SpanScorer):
    def __init__(self, width: int) -> None:
        super().__init__(_SIZE, LENGTHS)
        self.standardise = Standardise(width)
        self.from_vector = nn.Linear(width, _SIZE)
        self.from_marks = nn.Linear(MARKS + 4, _SIZE)
        self.norms = nn.ModuleList(nn.LayerNorm(_SIZE) for _ in range(_LAYERS + 1))
        self.from_neighbours = nn.ModuleList(nn.Linear(4 * _SIZE, _SIZE) for _ in range(_LAYERS))
        self.from_sentence = nn.Linear(_SIZE, _SIZE)

    def forward(self, text: EncodedText, longest: int = LENGTHS) -> Tensor:
        return self.span_logits(self._in_context(text), longest)

    @torch.no_grad()
    def score(self, text: EncodedText, allowed: Tensor) -> Tensor:
        """`forward` for any amount of text, with minus infinity for what is not allowed."""
        batch_of_sentence = text.first_words // _WORDS_AT_ONCE
        _, batch_sizes = batch_of_sentence.unique_consecutive(return_counts=True)
        logits = []
        for sentences in torch.arange(len(text.word_counts)).split(batch_sizes.tolist()):
            batch, _ = text.take(sentences)
            logits.append(self(batch, longest=allowed.shape[1]))
        return torch.cat(logits).where(allowed, -torch.inf)

    def _in_context(self, text: EncodedText) -> Tensor:
        """A state for each word, which has seen its neighbours and its sentence."""
        vectors = text.table.index_select(0, text.rows)
        states = self.from_vector(self.standardise(vectors)) / 2
        if self.training:  # without the word itself, it must learn from case and context
            states = dropout(states, _DROPOUT) * (torch.rand(len(states), 1) > _WORD_DROPOUT)

        marks = (text.marks[:, None] >> torch.arange(MARKS) & 1).to(states.dtype)
        is_first = marks.new_zeros(len(marks), 1).index_fill_(0, text.first_words, 1)
        is_last = is_first.roll(-1, 0)
        share_of_capitals = text.sentence_mean(marks[:, CAPITAL, None])
        features = torch.cat([marks, is_first, is_last, share_of_capitals, share_of_capitals.ceil()], dim=1)
        states = states + 2 * self.from_marks(features)

        for layer in range(_LAYERS):
            normalised = self.norms[layer](states)
            before = normalised.roll(1, 0) * (1 - is_first)
            after = normalised.roll(-1, 0) * (1 - is_last)
            update = self.from_neighbours[layer](torch.cat([before, normalised, after, normalised * after], dim=1))
            if layer == _LAYERS - 1:
                update = update + self.from_sentence(text.sentence_mean(normalised))
            states = states + dropout(gelu(update), _DROPOUT / 2, self.training)
        return self.norms[-1](states)
