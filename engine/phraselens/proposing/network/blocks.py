"""Sentences laid end to end in blocks of one size, with an empty row after each."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from phraselens.proposing.network.vocabulary import WordFeatures

GAP = -1


class Block(NamedTuple):
    """What the network reads, with an entry for each row."""

    vectors: Tensor
    codes: Tensor
    marks: Tensor  # a column for each bit
    is_word: Tensor

    @classmethod
    def of(cls, words: WordFeatures, vectors: Tensor, is_word: np.ndarray) -> "Block":
        bits = np.unpackbits(words.marks.view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
        return cls(vectors, torch.from_numpy(words.codes).long(), torch.from_numpy(bits), torch.from_numpy(is_word))

    def to(self, device: str) -> "Block":
        return Block._make(column.to(device) for column in self)


def sentence_lengths(words_left: np.ndarray, longest: int) -> np.ndarray:
    """The runs of words between full stops. One that is longer than `longest` is cut."""
    last_words = np.flatnonzero(words_left % longest == 1)
    return np.diff(last_words, prepend=-1)


def lay_out(lengths: np.ndarray, rows: int) -> np.ndarray:
    """Blocks x rows: the number of the word in each row, or `GAP`. A sentence lies in one block."""
    first_rows = []
    free_row = 0
    for length in lengths.tolist():
        room = rows - free_row % rows
        if length >= room:
            free_row += room
        first_rows.append(free_row)
        free_row += length + 1

    first_words = lengths.cumsum() - lengths
    words = np.arange(lengths.sum())
    places = np.full(free_row + -free_row % rows, GAP)
    places[words + np.repeat(np.array(first_rows, np.int64) - first_words, lengths)] = words
    return places.reshape(-1, rows)
