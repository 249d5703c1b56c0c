"""Hashes of the beginnings and endings of many words at once. They are the same on every machine."""

from collections.abc import Sequence

import numpy as np

_LONGEST = 32  # characters; the rest of a word is ignored
_BASE = 0x9E3779B97F4A7C15
_POWERS = np.array([pow(_BASE, place + 1, 1 << 64) for place in range(_LONGEST)], np.uint64)
_INVERSE_POWERS = np.array([pow(_BASE, -place, 1 << 64) for place in range(_LONGEST + 1)], np.uint64)


class WordHashes:
    """A part of a word has the hash that it would have as a word by itself."""

    def __init__(self, words: Sequence[str]) -> None:
        characters = np.array(words, f"U{_LONGEST}").view(np.uint32).reshape(len(words), _LONGEST)
        self.lengths = np.count_nonzero(characters, axis=1)
        self._beginnings = np.zeros((len(words), _LONGEST + 1), np.uint64)
        np.cumsum(characters * _POWERS, axis=1, out=self._beginnings[:, 1:])
        self.whole = self._beginnings[:, -1]

    def beginnings(self, lengths: np.ndarray | int) -> np.ndarray:
        return self._beginnings[np.arange(len(self.whole)), np.clip(lengths, 0, _LONGEST)]

    def endings(self, lengths: np.ndarray | int) -> np.ndarray:
        starts = np.maximum(self.lengths - lengths, 0)
        return (self.whole - self.beginnings(starts)) * _INVERSE_POWERS[starts]


def joined(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The hash of one thing followed by another."""
    return _stirred(left) + right


def shortened(hashes: np.ndarray, bits: int) -> np.ndarray:
    return (_stirred(hashes) >> np.uint64(64 - bits)).astype(np.uint32)


def _stirred(hashes: np.ndarray) -> np.ndarray:
    return (hashes ^ (hashes >> np.uint64(29))) * np.uint64(_BASE)
