"""Tagging the terms of a list, with no model."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, count, pairwise
from pathlib import Path
from typing import Any

from phraselens.inputs.term_lists import read_terms
from phraselens.pipeline.choose import Choice
from phraselens.pipeline.spans import LOCAL_CHUNK, Chunk, SpanRules, chunks_of, cut
from phraselens.records import Concept, Result, Results, Sentence, StrPath
from phraselens.variants import content_places, key_of, marks_in, signs_after, singular
from phraselens_models.streams import without_cycle_collection

_ANY_LENGTH = SpanRules(min_words=1)
_POSSESSIVES = ("'s", "\u2019s", "'S", "\u2019S")
_TERMS = None  # the key in a node of the trie under which its terms stand, by their marks


class TermTagger:
    """`terms` are a file, a list of terms, or terms with their further variants.

    A term is also found in another case or number, and with or without hyphens and possessives.
    """

    def __init__(self, terms: StrPath | Iterable[str] | Mapping[str, Iterable[str]], encoding: str = "utf-8") -> None:
        self.files: list[Path] = []
        if isinstance(terms, str | os.PathLike):
            self.files, terms = [Path(terms)], read_terms(terms, encoding)
        listed = terms if isinstance(terms, Mapping) else dict.fromkeys(terms, ())
        spellings = [*((term, term) for term in listed), *((x, term) for term, own in listed.items() for x in own)]
        self.digest = hashlib.sha256(ascii(spellings).encode()).hexdigest()
        self._trie: dict[Any, Any] = {}
        for spelling, term in spellings:
            node, key = self._trie, key_of(spelling)
            for step in (key.words[:2], *key.words[2:]):  # most words begin some term, and few pairs do
                node = node.setdefault(step, {})
            node.setdefault(_TERMS, {}).setdefault(key.marks, term)
        self._has_single_words = any(len(opening) == 1 for opening in self._trie)

    def __call__(self, text: str, *, top: int | None = None) -> Result:
        return next(self.stream([text], top=top))

    def extract(self, sentences: Iterable[Sentence | str], *, top: int | None = None) -> Results:
        return Results(self.stream(sentences, top=top))

    def stream(self, sentences: Iterable[Sentence | str], *, top: int | None = None) -> Iterator[Result]:
        """Of terms that overlap, the one with more words wins, and then the earlier. They come in that order."""
        top = Choice(top).top
        for batch in chunks_of(sentences, LOCAL_CHUNK):
            with without_cycle_collection():
                chunk = cut(batch, _ANY_LENGTH)
                results = [self._result(chunk, number, top) for number in range(len(batch))]
            yield from results

    def _result(self, chunk: Chunk, number: int, top: int | None) -> Result:
        sentence, words = chunk.sentences[number], chunk.words[number]
        if number in chunk.errors:
            return Result(sentence, "error", reason=chunk.errors[number])
        concepts, taken = [], 0  # a bit for each word
        for _, first, stop, term in sorted(self._matches(chunk, number)):
            if not taken & (own := (1 << stop) - (1 << first)):
                taken |= own
                start, end = chunk.offsets(number, first, stop - first)
                if words.text.startswith(("+", "#"), end):
                    end += len(signs_after(words, stop))
                concepts.append(Concept(words.text[start:end], start, end, 1.0, (), (), {"term": term}))
        return Result(sentence, "ok" if concepts else "none", concepts[:top])

    def _matches(self, chunk: Chunk, number: int) -> Iterator[tuple[int, int, int, str]]:
        """Each as its rank, its first word, the word after it, and its term."""
        words, is_divided = chunk.words[number], number in chunk.stops or number in chunk.token_edges
        places = content_places(words)
        keys = [*map(singular, words.words if type(places) is range else map(words.words.__getitem__, places)), ""]
        singles = [*map(self._trie.get, zip(keys))] if self._has_single_words else []
        nodes = [*singles, *map(self._trie.get, pairwise(keys))]
        for place in compress(count(), nodes):
            node, at = nodes[place], place % len(keys)
            last = at + (place >= len(singles))
            while node:
                first, stop = places[at], places[last] + 1
                if _TERMS in node and (term := node[_TERMS].get(marks_in(words, first, stop))):
                    if term.endswith(_POSSESSIVES) and stop < len(words.words) and stop not in places:
                        stop += 1
                    if not is_divided or chunk.allowed(number, [first], stop - first):
                        yield at - last, first, stop, term
                last += 1
                node = node.get(keys[last])
