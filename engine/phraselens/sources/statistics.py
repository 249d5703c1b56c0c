"""How each word behaves in a collection's captions. This is what stands in for a tagger."""

from collections.abc import Sequence

import numpy as np

SAMPLE_CAPTIONS = 100_000


class WordStatistics:
    """Arrays indexed by word number. Number 0 is a caption's edge, and the last is any unknown word.

    `rarity` is the share of running text made of commoner words: near 0 for "the", near 1 for "hydrant".
    """

    def __init__(self, vocabulary: Sequence[str], tokens: np.ndarray) -> None:
        self._numbers = {word: number for number, word in enumerate(vocabulary)}
        size = len(vocabulary) + 1
        self.captions = len(tokens) - int(np.count_nonzero(tokens))
        tokens = _sample(tokens)
        pairs, repeats = np.unique(np.roll(tokens, 1) * size + tokens, return_counts=True)
        before, after = np.divmod(pairs, size)
        self.count = np.bincount(tokens, minlength=size)
        self.rarity = _rarity(self.count)

        def smoothed_mean(words: np.ndarray, values: np.ndarray, prior: float) -> np.ndarray:
            return (np.bincount(words, repeats * values, size) + prior) / (self.count + 1)

        self.end_rate = smoothed_mean(before, after == 0, 0.2)
        self.start_rate = smoothed_mean(after, before == 0, 0.2)
        self.next_rarity = smoothed_mean(before, self.rarity[after], 0.4)
        self.previous_rarity = smoothed_mean(after, self.rarity[before], 0.4)
        self.next_kinds = np.bincount(before[after > 0], minlength=size)
        self.previous_kinds = np.bincount(after[before > 0], minlength=size)
        # Each start of a caption counts as a neighbour of its own.
        surprise = np.log(self.count[after] / np.where(before > 0, repeats, 1))
        self.previous_entropy = np.bincount(after, repeats * surprise, size) / np.maximum(self.count, 1)

    def numbers(self, words: Sequence[str]) -> np.ndarray:
        unknown = len(self._numbers)
        return np.array([self._numbers.get(word, unknown) for word in words], np.int64)


def seeded_sample(size: int, count: int) -> np.ndarray:
    """Up to `count` numbers below `size`, the same on every machine: numpy has frozen this generator."""
    return np.sort(np.random.RandomState(0).permutation(size)[:count])


def _sample(tokens: np.ndarray) -> np.ndarray:
    ends = np.flatnonzero(tokens == 0) + 1
    chosen = np.zeros(len(ends), bool)
    chosen[seeded_sample(len(ends), SAMPLE_CAPTIONS)] = True
    return tokens[np.repeat(chosen, np.diff(ends, prepend=0))].astype(np.int64)


def _rarity(count: np.ndarray) -> np.ndarray:
    levels, level_of, words = np.unique(count[1:], return_inverse=True, return_counts=True)
    mass = levels * words
    return np.concatenate([[0], (1 - (mass.cumsum() - mass / 2) / mass.sum())[level_of]])
