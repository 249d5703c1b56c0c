"""A chunk of sentences cut into words, and the runs of those words that may be spans."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from phraselens.records import Sentence
from phraselens.text import Words, segment, sentence_starts, stands_alone

MAX_CHARACTERS = 100_000


class SpanLengths(NamedTuple):
    """In words."""

    shortest: int
    longest: int


class Spans(NamedTuple):
    """Columns with an entry for each span."""

    sentence: np.ndarray  # its place in the chunk
    first: np.ndarray  # the first word, counted through the whole chunk
    length: np.ndarray  # in words
    start: np.ndarray  # in the characters of its sentence
    end: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Spans"]) -> "Spans":
        return cls._make(map(np.concatenate, zip(NO_SPANS, *parts, strict=True)))

    def where(self, is_kept: np.ndarray) -> "Spans":
        return Spans._make(column[is_kept] for column in self)

    @property
    def size(self) -> int:
        return len(self.first)


NO_SPANS = Spans._make(np.zeros(0, np.int64) for _ in Spans._fields)


class Chunk:
    """Sentences that go through the pipeline together. Their words are numbered from the first sentence to the last.

    `errors` says why a sentence is unusable, by its place in the chunk. Such a sentence has no words.
    """

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.errors = {number: problem for number, sentence in enumerate(sentences) if (problem := _problem(sentence))}
        self.words = [segment("" if number in self.errors else x.text) for number, x in enumerate(sentences)]
        self.all_words = list(chain.from_iterable(words.words for words in self.words))

        word_counts = np.array([len(words.words) for words in self.words], np.int64)
        self.first_words: list[int] = (word_counts.cumsum() - word_counts).tolist()
        self.sentence_of_word = np.arange(len(sentences)).repeat(word_counts)
        self.words_left = self._count_words_left()

        self._starts = _flat(words.starts for words in self.words)
        self._ends = _flat(words.ends for words in self.words)
        self._opens_token = np.ones(len(self.all_words), bool)
        self._closes_token = np.ones(len(self.all_words), bool)
        for number, sentence in enumerate(sentences):
            if sentence.tokens:
                self._align_to_tokens(number, sentence.tokens)

    def allows(self, first: np.ndarray, length: np.ndarray | int, shortest: int) -> np.ndarray:
        """Which of these runs of words may be spans. `first` and `length` broadcast."""
        last = np.minimum(first + length, len(self.all_words)) - 1
        is_in_one_sentence = length <= self.words_left[first]
        is_whole_tokens = self._opens_token[first] & self._closes_token[last]
        is_long_enough = length >= shortest
        if shortest == 2:
            is_long_enough = is_long_enough | self._stands_alone[first]
        return is_in_one_sentence & is_whole_tokens & is_long_enough

    def grid(self, lengths: SpanLengths) -> np.ndarray:
        """`allows` for every run, with a row for each first word and a column for each length from 1."""
        rows = np.arange(len(self.all_words))[:, None]
        columns = np.arange(1, lengths.longest + 1)
        return self.allows(rows, columns, lengths.shortest)

    def spans(self, first: np.ndarray, length: np.ndarray) -> Spans:
        last = first + length - 1
        return Spans(self.sentence_of_word[first], first, length, self._starts[first], self._ends[last])

    def phrases(self, spans: Spans) -> list[str]:
        """Each span's normalised words, joined by spaces."""
        words = self.all_words
        stops = spans.first + spans.length
        runs = zip(spans.first.tolist(), stops.tolist(), strict=True)
        return self._without_particles([" ".join(words[first:stop]) for first, stop in runs], spans, Words.phrase)

    def queries(self, spans: Spans) -> list[str]:
        """Each span's normalised text, which keeps the punctuation inside it."""
        firsts = spans.first - np.array(self.first_words)[spans.sentence]
        runs = zip(spans.sentence.tolist(), firsts.tolist(), spans.length.tolist(), strict=True)
        queries = [self.words[number].query(first, first + length) for number, first, length in runs]
        return self._without_particles(queries, spans, Words.query)

    def _without_particles(
        self, phrases: list[str], spans: Spans, spell: Callable[[Words, int, int], str]
    ) -> list[str]:
        """Spell again the spans that have an edge inside a word."""
        last = spans.first + spans.length - 1
        is_cut = (spans.start > self._starts[spans.first]) | (spans.end < self._ends[last])
        for span in np.flatnonzero(is_cut).tolist():
            words = segment(self.sentences[spans.sentence[span]].text[spans.start[span] : spans.end[span]])
            if words.words:
                phrases[span] = spell(words, 0, len(words.words))
        return phrases

    def _count_words_left(self) -> np.ndarray:
        """From each word to the next full stop. One text can hold several sentences, and no span crosses them."""
        stops = []
        for first_word, words in zip(self.first_words, self.words, strict=True):
            for place in sentence_starts(words):
                stops.append(first_word + place)
            stops.append(first_word + len(words.words))
        places = np.arange(len(self.all_words))
        stop_places = np.array(stops, np.int64)
        return stop_places[stop_places.searchsorted(places, "right")] - places

    def _align_to_tokens(self, number: int, tokens: Sequence[tuple[int, int]]) -> None:
        """Note where the sentence's tokens begin and end, and move the words' edges out to them: U.S becomes U.S."""
        first_word = self.first_words[number]
        words = slice(first_word, first_word + len(self.words[number].words))
        token_starts, token_ends = np.array(tokens).T
        # The tokens that hold each word's first and last character.
        first_token = token_starts[1:].searchsorted(self._starts[words], "right")
        last_token = token_starts[1:].searchsorted(self._ends[words], "left")

        begins_new_token = first_token[1:] != first_token[:-1]
        self._opens_token[words][1:] = begins_new_token
        self._closes_token[words][:-1] = begins_new_token
        self._starts[words] = np.minimum(self._starts[words], token_starts[first_token])
        self._ends[words] = np.maximum(self._ends[words], token_ends[last_token])

    @cached_property
    def _stands_alone(self) -> np.ndarray:
        """Which words count as two, because their script writes a compound without spaces."""
        flags = np.zeros(len(self.all_words), bool)
        for first_word, words in zip(self.first_words, self.words, strict=True):
            if not words.text.isascii():
                flags[first_word : first_word + len(words.words)] = [*map(stands_alone, words.words)]
        return flags


def _problem(sentence: Sentence) -> str | None:
    if not sentence.problem and len(sentence.text) > MAX_CHARACTERS:
        return f"longer than the limit of {MAX_CHARACTERS:,} characters; use --split-sentences"
    return sentence.problem


def _flat(lists: Iterable[list[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(lists), np.int64)
