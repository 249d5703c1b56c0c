"""The proposer that finds the terms of a list, with no model."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import compress, count, pairwise
from typing import NamedTuple

import numpy as np

from phraselens.chunks import NO_SPANS, Chunk
from phraselens.proposing.proposal import Proposal
from phraselens.variants import content_places, key_of, marks_in, signs_after, singular

_POSSESSIVES = ("'s", "\u2019s", "'S", "\u2019S")
Keys = tuple[str, ...]  # words in the form that the spellings of a term share


class _Match(NamedTuple):
    term: str
    first: int
    length: int
    key_count: int  # the length without the s of any possessive
    end: int  # in characters, with signs such as the ++ of C++


class TermList:
    """`spellings` pairs each spelling with its term. Of equal spellings, the first holds."""

    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        self._terms: dict[Keys, dict[str, str]] = {}  # by keys, then by punctuation
        # By a term's first two keys, since most words begin some term and few pairs do.
        self._lengths: dict[Keys, set[int]] = {}
        for spelling, term in spellings:
            keys, marks = key_of(spelling)
            self._terms.setdefault(keys, {}).setdefault(marks, term)
            if len(keys) > 1:
                self._lengths.setdefault(keys[:2], set()).add(len(keys))
        self._single_words = {keys[0] for keys in self._terms if len(keys) == 1}

    def __call__(self, chunk: Chunk) -> Proposal:
        matches = list(self._matches(chunk))
        if not matches:
            return Proposal(NO_SPANS)
        terms, *numbers = zip(*matches, strict=True)
        first, length, key_count, end = np.array(numbers)
        spans = chunk.spans(first, length)
        spans = spans._replace(end=np.maximum(spans.end, end))
        is_allowed = chunk.allows(first, length, shortest=1)
        allowed_terms = list(compress(terms, is_allowed.tolist()))
        return Proposal(spans.where(is_allowed), terms=allowed_terms, precedence=-key_count[is_allowed])

    def _matches(self, chunk: Chunk) -> Iterator[_Match]:
        for first_word, words in zip(chunk.first_words, chunk.words, strict=True):
            places = content_places(words)
            has_possessive = len(places) < len(words.words)
            content = [words.words[place] for place in places] if has_possessive else words.words
            for at, key_count, by_marks in self._listed_runs(tuple(map(singular, content))):
                first = places[at]
                stop = places[at + key_count - 1] + 1
                term = by_marks.get(marks_in(words, first, stop))
                if not term:
                    continue
                if term.endswith(_POSSESSIVES) and stop < len(words.words) and stop not in places:
                    stop += 1
                end = words.ends[stop - 1]
                if words.text.startswith(("+", "#"), end):
                    end += len(signs_after(words, stop))
                yield _Match(term, first_word + first, stop - first, key_count, end)

    def _listed_runs(self, keys: Keys) -> Sequence[tuple[int, int, dict[str, str]]]:
        """Each run of these keys that the list has: where it begins, its length, and its terms by punctuation."""
        runs = []
        if self._single_words:
            for at in _places_among(keys, self._single_words):
                runs.append((at, 1, self._terms[keys[at : at + 1]]))
        for at in _places_among(pairwise(keys), self._lengths):
            for length in self._lengths[keys[at : at + 2]]:
                if at + length <= len(keys) and (by_marks := self._terms.get(keys[at : at + length])):
                    runs.append((at, length, by_marks))
        return runs


def _places_among(items: Iterable[object], wanted: Container[object]) -> Iterator[int]:
    """The places of the items that are wanted. It runs for every word, so it has no loop in Python."""
    return compress(count(), map(wanted.__contains__, items))
