"""The proposer that finds the terms of a list, with no model."""

from collections.abc import Iterable, Iterator
from itertools import compress, count, filterfalse, pairwise
from typing import NamedTuple

import numpy as np

from phraselens.chunks import NO_SPANS, Chunk
from phraselens.proposing.proposal import Proposal
from phraselens.variants import key_of, marks_in, possessive_places, signs_after, singular

_POSSESSIVES = ("'s", "\u2019s", "'S", "\u2019S")
Keys = tuple[str, ...]  # words in the form that the spellings of a term share


class _Node(NamedTuple):
    """A place in a trie of keys."""

    terms: dict[str, str]  # those that end here, by their punctuation
    children: dict[str, "_Node"]


class TermList:
    """`spellings` pairs each spelling with its term. Of equal spellings, the first holds."""

    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        # A trie for each opening of up to two keys, since most words begin some term and few pairs do.
        self._tries: dict[Keys, _Node] = {}
        for spelling, term in spellings:
            keys, marks = key_of(spelling)
            node = self._tries.get(keys[:2]) or self._tries.setdefault(keys[:2], _Node({}, {}))
            for key in keys[2:]:
                node = node.children.get(key) or node.children.setdefault(key, _Node({}, {}))
            node.terms.setdefault(marks, term)
        self._has_single_words = any(len(opening) == 1 for opening in self._tries)

    def __call__(self, chunk: Chunk) -> Proposal:
        terms: list[str] = []
        numbers: list[int] = []
        for term, match in self._matches(chunk):
            terms.append(term)
            numbers += match
        if not terms:
            return Proposal(NO_SPANS)

        first, length, key_count, end = np.fromiter(numbers, np.int64).reshape(-1, 4).T
        spans = chunk.spans(first, length)
        spans = spans._replace(end=np.maximum(spans.end, end))
        is_allowed = chunk.allows(first, length, shortest=1)
        allowed_terms = list(compress(terms, is_allowed.tolist()))
        return Proposal(spans.where(is_allowed), terms=allowed_terms, precedence=-key_count[is_allowed])

    def _matches(self, chunk: Chunk) -> Iterator[tuple[str, tuple[int, int, int, int]]]:
        """Each term that is found, with its first word, its length, its number of keys, and its end in characters."""
        possessives = _possessives(chunk)
        places = list(filterfalse(possessives.__contains__, range(len(chunk.all_words))))
        keys = [*map(singular, map(chunk.all_words.__getitem__, places))]
        sentence_of_word = chunk.sentence_of_word.tolist()

        for first_key, stop_key, by_punctuation in self._listed_runs(keys):
            first = places[first_key]
            last = places[stop_key - 1]
            sentence = sentence_of_word[first]
            if sentence_of_word[last] != sentence:
                continue
            words = chunk.words[sentence]
            offset = chunk.first_words[sentence]
            term = by_punctuation.get(marks_in(words, first - offset, last + 1 - offset))
            if not term:
                continue
            if last + 1 in possessives and term.endswith(_POSSESSIVES):
                last += 1  # the s of McDonald's
            end = words.ends[last - offset]
            if words.text.startswith(("+", "#"), end):
                end += len(signs_after(words, last + 1 - offset))  # the ++ of C++
            yield term, (first, last + 1 - first, stop_key - first_key, end)

    def _listed_runs(self, keys: list[str]) -> Iterator[tuple[int, int, dict[str, str]]]:
        """Each run of these keys that the list has: its first key, the key after it, and its terms."""
        if self._has_single_words:
            for first, node in self._openings(zip(keys)):
                yield first, first + 1, node.terms
        for first, node in self._openings(pairwise(keys)):
            stop = first + 2
            while True:
                terms, children = node
                if terms:
                    yield first, stop, terms
                if stop == len(keys) or keys[stop] not in children:
                    break
                node = children[keys[stop]]
                stop += 1

    def _openings(self, runs: Iterable[Keys]) -> Iterator[tuple[int, _Node]]:
        """The place and the trie of each run that opens a term. It sees every word, so it has no loop in Python."""
        nodes = [*map(self._tries.get, runs)]
        return zip(compress(count(), nodes), filter(None, nodes), strict=True)


def _possessives(chunk: Chunk) -> set[int]:
    """The words that are the s of a possessive, and so have no key."""
    return {
        first_word + place
        for first_word, words in zip(chunk.first_words, chunk.words, strict=True)
        for place in possessive_places(words)
    }
