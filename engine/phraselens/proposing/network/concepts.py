"""The network that ships: it finds the concepts of any language, and says what each is."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding_bag, gelu, layer_norm

from phraselens.proposing.network.blocks import Block
from phraselens.proposing.network.spans import SpanScorer
from phraselens.proposing.network.vocabulary import CODE_VALUES, CODES, VECTOR_SIZE

LONGEST_FITTED = 8  # words
PREFIX_LENGTHS, SUFFIX_LENGTHS = 4, 7  # a particle that is written onto a word has fewer characters
_SIZE, _HIDDEN_SIZE, _LAYERS = 128, 256, 5
_LAYERS_THAT_SEE_THE_SENTENCE = (1, 3)
_MARK_BITS = 64


class Outputs(NamedTuple):
    """Logits, with a row for each word."""

    spans: Tensor  # a column for each length of the span that begins there
    proper: Tensor  # as the first word of a span, and as the last
    kinds: Tensor  # the same, for each kind
    prefix: Tensor  # a column for each number of characters that a concept would leave out
    suffix: Tensor

    def proper_logits(self, first: Tensor, last: Tensor) -> Tensor:
        return self.proper[first, 0] + self.proper[last, 1]

    def kind_logits(self, first: Tensor, last: Tensor) -> Tensor:
        return self.kinds[first, 0] + self.kinds[last, 1]


class ConceptNetwork(SpanScorer):
    """`kinds` name the columns of `Outputs.kinds`. `fingerprint` is that of the vocabulary that it was fitted for."""

    def __init__(self, kinds: Sequence[str], fingerprint: str) -> None:
        super().__init__(_SIZE, LONGEST_FITTED)
        self.kinds = tuple(kinds)
        self.fingerprint = fingerprint
        self.from_word = nn.Linear(VECTOR_SIZE + _MARK_BITS, _SIZE)
        self.from_codes = nn.Parameter(torch.zeros(CODES * CODE_VALUES, _SIZE))
        self.layers = nn.ModuleList(_Layer(layer in _LAYERS_THAT_SEE_THE_SENTENCE) for layer in range(_LAYERS))
        self.to_kinds = nn.Linear(_SIZE, 2 * len(kinds))
        self.to_form = nn.Linear(_SIZE, 2 + PREFIX_LENGTHS + SUFFIX_LENGTHS)

    def forward(self, block: Block, longest: int = LONGEST_FITTED) -> Outputs:
        dtype = self.from_word.weight.dtype
        states = self.from_word(torch.cat([block.vectors, 3 * block.marks.to(dtype)], dim=1))
        codes = block.codes + CODE_VALUES * torch.arange(CODES, device=states.device)
        states = states + embedding_bag(codes, self.from_codes, mode="sum").to(dtype)

        sentences = _Sentences.of(block.is_word, dtype)
        for layer in self.layers:
            states = states + layer(states, sentences)
        states = layer_norm(states, [_SIZE])

        proper, prefix, suffix = self.to_form(states).float().split([2, PREFIX_LENGTHS, SUFFIX_LENGTHS], dim=1)
        kinds = self.to_kinds(states).float().unflatten(1, (2, -1))
        return Outputs(self.span_logits(states, longest), proper, kinds, prefix, suffix)


class _Sentences(NamedTuple):
    """The rows of a block, in runs that each end with a gap."""

    is_word: Tensor  # a column of ones and zeros
    first_rows: Tensor
    sentence_of_row: Tensor

    @classmethod
    def of(cls, is_word: Tensor, dtype: torch.dtype) -> "_Sentences":
        is_first = ~is_word.roll(1)
        return cls(is_word[:, None].to(dtype), is_first.nonzero()[:, 0], is_first.cumsum(dim=0) - 1)

    def mean(self, states: Tensor) -> Tensor:
        """For each row, the mean of its sentence."""
        rows = torch.arange(len(states), device=states.device)
        return embedding_bag(rows, states, self.first_rows, mode="mean").index_select(0, self.sentence_of_row)


class _Layer(nn.Module):
    """Each word looks at its two neighbours, and in some layers at its whole sentence."""

    def __init__(self, sees_the_sentence: bool) -> None:
        super().__init__()
        self.from_neighbours = nn.Linear(3 * _SIZE, _HIDDEN_SIZE)
        self.from_sentence = nn.Linear(_SIZE, _SIZE) if sees_the_sentence else None
        self.output = nn.Linear(_HIDDEN_SIZE, _SIZE)

    def forward(self, states: Tensor, sentences: _Sentences) -> Tensor:
        normalised = layer_norm(states, [_SIZE]) * sentences.is_word
        # A convolution with its channels last reads the neighbours in place, without a copy.
        image = normalised[None, None].permute(0, 3, 1, 2)
        kernel = self.from_neighbours.weight.view(_HIDDEN_SIZE, 1, 3, _SIZE).permute(0, 3, 1, 2)
        hidden = conv2d(image, kernel, self.from_neighbours.bias, padding=(0, 1))
        update = self.output(gelu(hidden.permute(0, 2, 3, 1).flatten(0, 2)))
        if self.from_sentence:
            update = update + self.from_sentence(sentences.mean(normalised))
        return update
