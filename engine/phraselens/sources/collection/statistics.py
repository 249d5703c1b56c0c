"""How each word behaves in a collection's captions. This is what stands in for a tagger."""

from collections.abc import Sequence

import numpy as np

from phraselens.contracts import WordStatistics

SAMPLE_CAPTIONS = 100_000


def word_statistics(vocabulary: Sequence[str], tokens: np.ndarray) -> WordStatistics:
    size, sampled = len(vocabulary) + 1, _sample(tokens)
    pairs, repeats = np.unique(np.roll(sampled, 1) * size + sampled, return_counts=True)
    before, after = np.divmod(pairs, size)
    count = np.bincount(sampled, minlength=size)
    rarity = _rarity(count)
    # Each start of a caption counts as a neighbour of its own.
    surprise = np.log(count[after] / np.where(before > 0, repeats, 1))
    return WordStatistics(
        numbers={word: number for number, word in enumerate(vocabulary)},
        captions=len(tokens) - int(np.count_nonzero(tokens)),
        rarity=rarity,
        end_rate=(np.bincount(before, repeats * (after == 0), size) + 0.2) / (count + 1),
        next_rarity=(np.bincount(before, repeats * rarity[after], size) + 0.4) / (count + 1),
        next_kinds=np.bincount(before[after > 0], minlength=size),
        previous_kinds=np.bincount(after[before > 0], minlength=size),
        previous_entropy=np.bincount(after, repeats * surprise, size) / np.maximum(count, 1),
    )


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
