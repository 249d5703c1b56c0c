"""What dictionaries say of a word or a phrase. They are kept as hashes, for all languages together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phraselens.proposing.network.hashing import WordHashes, joined, shortened

LONGEST_PHRASE = 4  # words
_LONGEST_SUFFIX = 3  # characters that inflection or a particle may add
_HEAD_LENGTHS = range(4, 10)  # of the last part of a compound, such as "pedal" in "Bremspedal"
_STEM_LENGTH = 6


class Listed(NamedTuple):
    """`keys` are sorted hashes. Each has a class from 1, which stands for a kind of noun or of name."""

    keys: np.ndarray
    classes: np.ndarray

    def look_up(self, hashes: np.ndarray) -> np.ndarray:
        """0 for what is not listed."""
        keys = key_of(hashes)
        order = keys.argsort()  # a search in order stays in the processor's cache
        places = np.empty_like(order)
        places[order] = self.keys[:-1].searchsorted(keys[order])
        return np.where(self.keys[places] == keys, self.classes[places], 0)


def key_of(hashes: np.ndarray) -> np.ndarray:
    return shortened(hashes, 32)


def stem_hashes(words: Sequence[str]) -> np.ndarray:
    """Crude stems, which let "paneles solares" match "panel solar"."""
    return WordHashes([(word.rstrip("seiy") or word)[:_STEM_LENGTH] for word in words]).whole


def word_codes(hashes: WordHashes, nouns: Listed) -> list[np.ndarray]:
    """The classes of each word, of its longest listed beginning and of its head; and what that beginning lacks."""
    beginning = suffix_length = head = np.zeros(len(hashes.lengths), np.uint8)
    for length in range(_LONGEST_SUFFIX, 0, -1):
        found = nouns.look_up(hashes.beginnings(hashes.lengths - length))
        beginning = np.where(found, found, beginning)
        suffix_length = np.where(found, length, suffix_length)
    for length in _HEAD_LENGTHS:
        is_compound = hashes.lengths > length + 1
        found = np.zeros_like(head)
        found[is_compound] = nouns.look_up(hashes.endings(length)[is_compound])
        head = np.where(found, found, head)
    return [nouns.look_up(hashes.whole), beginning, head, suffix_length]


def phrase_codes(stems: np.ndarray, words_left: np.ndarray, phrases: Listed) -> list[np.ndarray]:
    """For each word of a text, the longest listed phrases that touch it.

    These are the lengths of one that it begins, one that it is inside and one that it ends, and the last one's class.
    """
    begun, around, ended, class_of_ended = np.zeros((4, len(stems)), np.uint8)
    hashes = stems
    for length in range(2, LONGEST_PHRASE + 1):
        hashes = joined(hashes[:-1], stems[length - 1 :])
        classes = phrases.look_up(hashes)
        first = np.flatnonzero((classes > 0) & (words_left[: len(classes)] >= length))
        last = first + length - 1
        begun[first] = ended[last] = length
        class_of_ended[last] = classes[first]
        for inner in range(1, length - 1):
            around[first + inner] = length
    return [begun, around, ended, class_of_ended]
