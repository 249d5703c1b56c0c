"""Step 1: sentences cut into words, and which runs of words may be spans."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from phraselens.contracts import Needs, PhraseCounts, Shortlist, TextModels
from phraselens.errors import UsageError
from phraselens.records import Sentence
from phraselens.text import Words, segment, sentence_starts, stands_alone

MAX_CHARACTERS = 100_000
WEB_MAX_WORDS, SHORTLIST_MAX_WORDS = 6, 20
LOCAL_CHUNK, WEB_CHUNK = 2048, 128


@dataclass(frozen=True)
class SpanRules:
    """`max_words` of None means six on the web and for `fused`, and otherwise no limit."""

    min_words: int = 2
    max_words: int | None = None
    exhaustive: bool = False

    def __post_init__(self) -> None:
        if self.min_words < 1 or (self.max_words is not None and self.max_words < self.min_words):
            raise UsageError("--min-words must be at least 1, and --max-words at least --min-words.")

    def longest(self, remote: bool) -> int:
        return self.max_words or (max(WEB_MAX_WORDS, self.min_words) if remote else MAX_CHARACTERS)


class Spans(NamedTuple):
    """Columns with an entry for each span. `sentence` is a place in the chunk, and `phrase` what a source is asked."""

    sentence: list[int]
    first: list[int]
    length: list[int]
    phrase: list[str]

    def where(self, kept: Sequence[bool]) -> "Spans":
        return self if all(kept) else Spans._make(list(compress(column, kept)) for column in self)


@dataclass(frozen=True)
class Chunk:
    """Sentences and their words. `errors` says, by place, why a sentence is unusable."""

    sentences: Sequence[Sentence]
    words: Sequence[Words]
    errors: dict[int, str]
    rules: SpanRules
    token_edges: dict[int, tuple[set[int], set[int]]]
    stops: dict[int, list[int]] = field(default_factory=dict)  # where a text goes on to a further sentence

    def within_sentence(self, sentence: int, firsts: Sequence[int], length: int) -> Sequence[int]:
        if not (stops := self.stops.get(sentence)):
            return firsts
        return [first for first in firsts if bisect_right(stops, first) == bisect_right(stops, first + length - 1)]

    def allowed(self, sentence: int, firsts: Sequence[int], length: int) -> Sequence[int]:
        """Those of these first words from which a run of `length` words is a span."""
        firsts = self.within_sentence(sentence, firsts, length)
        if length < self.rules.min_words:
            words = self.words[sentence]
            if self.rules.min_words != 2 or words.text.isascii():
                return ()
            firsts = [first for first in firsts if stands_alone(words.words[first])]
        if sentence in self.token_edges:
            opens, closes = self.token_edges[sentence]
            return [first for first in firsts if first in opens and first + length in closes]
        return firsts

    def grid(self) -> np.ndarray:
        """`allowed` for all the words of the chunk (rows) and every length that a shortlist may have (columns)."""
        counts = [len(words.words) for words in self.words]
        lengths = np.arange(1, min(self.rules.longest(remote=True), SHORTLIST_MAX_WORDS) + 1)
        stops, places = np.cumsum(counts), np.arange(sum(counts))
        inner = [stops[number] - counts[number] + place for number, own in self.stops.items() for place in own]
        ends = np.sort([*stops, *inner])
        words_left = ends[np.searchsorted(ends, places, side="right")] - places
        grid = (lengths <= words_left[:, None]) & (lengths >= self.rules.min_words)
        for number, words in enumerate(self.words):
            if number in self.token_edges or not words.text.isascii():
                own = grid[stops[number] - counts[number] : stops[number]]
                for length in lengths.tolist() if number in self.token_edges else [1]:
                    own[:, length - 1] = False
                    own[[*self.allowed(number, range(len(own) - length + 1), length)], length - 1] = True
        return grid

    def offsets(self, sentence: int, first: int, length: int) -> tuple[int, int]:
        """A span's start and end in the text, moved out to the edges of its tokens, as from U.S to U.S."""
        words, tokens = self.words[sentence], self.sentences[sentence].tokens
        start, end = words.starts[first], words.ends[first + length - 1]
        if not tokens:
            return start, end
        return min(start, tokens[_token_at(tokens, start)][0]), max(end, tokens[_token_at(tokens, end - 1)][1])


def numbered(sentences: Iterable[Sentence | str]) -> Iterator[Sentence]:
    for number, given in enumerate([sentences] if isinstance(sentences, str | Sentence) else sentences, 1):
        yield Sentence(given, number) if isinstance(given, str) else given


def chunks_of(sentences: Iterable[Sentence | str], largest: int, first: int = 64) -> Iterator[list[Sentence]]:
    """Small chunks at first, for an early answer; then larger ones, for throughput."""
    chunk: list[Sentence] = []
    size, characters = min(first, largest), 0
    for sentence in numbered(sentences):
        chunk.append(sentence)
        characters += len(sentence.text)
        if len(chunk) >= size or characters > 100 * largest:
            yield chunk
            chunk, size, characters = [], min(4 * size, largest), 0
    if chunk:
        yield chunk


def cut(sentences: Sequence[Sentence], rules: SpanRules) -> Chunk:
    errors = {number: problem for number, sentence in enumerate(sentences) if (problem := _problem(sentence))}
    words = [segment("" if number in errors else sentence.text) for number, sentence in enumerate(sentences)]
    edges = {
        number: _token_edges(words[number], sentence.tokens)
        for number, sentence in enumerate(sentences)
        if sentence.tokens is not None
    }
    stops = {number: starts for number, own in enumerate(words) if (starts := sentence_starts(own))}
    return Chunk(sentences, words, errors, rules, edges, stops)


def shortlisting(
    needs: Needs, models: TextModels, counts: Sequence[PhraseCounts]
) -> Callable[[Chunk], Shortlist | None]:
    """For one run, what gives a chunk's shortlist: None for a scorer that takes every span."""
    shortlister = needs.shortlister and needs.shortlister(models)
    return lambda chunk: shortlister(chunk.words, chunk.grid(), counts) if shortlister else None


def _problem(sentence: Sentence) -> str | None:
    if not sentence.problem and len(sentence.text) > MAX_CHARACTERS:
        return f"longer than the limit of {MAX_CHARACTERS:,} characters; use --split-sentences"
    return sentence.problem


def _token_edges(words: Words, tokens: Sequence[tuple[int, int]]) -> tuple[set[int], set[int]]:
    """The words that open a token, and the places just after those that close one."""
    owners = [_token_at(tokens, start) for start in words.starts]
    breaks = {place for place in range(1, len(owners)) if owners[place] != owners[place - 1]}
    return breaks | {0}, breaks | {len(owners)}


def _token_at(tokens: Sequence[tuple[int, int]], offset: int) -> int:
    return max(0, bisect_right(tokens, offset, key=lambda token: token[0]) - 1)
