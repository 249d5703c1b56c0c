"""What the spellings of one term share, whatever their case, number, hyphens and possessives."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from phraselens.text import Words, normalise, segment

_IRREGULAR_ENDINGS = ("men", "children", "feet", "teeth", "ice", "geese", "oxen", "ae", "i", "a")
_AS_NOUNS = {"leaves": "leaf", "lives": "life", "lenses": "lens", "curries": "curry"}  # simplemma has others first
_SINGULAR_ENDINGS = ("ss", "us", "is")
_APOSTROPHES = ("'", "\u2018", "\u2019", "\u02bc")
_NO_MARK = re.compile(r"[\s\-\u2010-\u2013'\u2018\u2019\u02bc.]")
_SIGNS = re.compile(r"[+#]*")
_AS_SIMPLEMMA_CALLS_THEM = {"sh": "hbs", "fil": "tl"}


class TermKey(NamedTuple):
    """`marks` are the signs between and after its words, which tell C# from C++ and a term from a list."""

    words: tuple[str, ...]
    marks: str


def key_of(term: str) -> TermKey:
    words = segment(term)
    possessives = possessive_places(words)
    keys = [singular(word) for place, word in enumerate(words.words) if place not in possessives]
    return TermKey(tuple(keys), marks_in(words, 0, len(words.words)))


def keys_in(language: str | None, terms: Sequence[str]) -> list[TermKey]:
    """`key_of` for the terms of one language, by its own inflections."""
    if language in ("en", None):
        return [*map(key_of, terms)]
    segmented = [*map(segment, terms)]
    spellings = [*map(spellings_of, segmented)]
    lemmas = _lemmas({word for words in spellings for word in words}, str(language))
    return [
        TermKey(tuple(map(lemmas.__getitem__, spelling)), marks_in(words, 0, len(spelling)))
        for words, spelling in zip(segmented, spellings, strict=True)
    ]


def spellings_of(words: Words) -> list[str]:
    """Each word as it is written."""
    return [words.text[start:end] for start, end in zip(words.starts, words.ends, strict=True)]


def _lemmas(words: set[str], language: str) -> dict[str, str]:
    import simplemma
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    language = _AS_SIMPLEMMA_CALLS_THEM.get(language, language)
    lemmas = {word: normalise(word) for word in words}
    if language in SUPPORTED_LANGUAGES:
        lemmas |= {word: normalise(simplemma.lemmatize(word, language)) for word in words if word.isprintable()}
    # A noun may also be a form of a verb, as "cocina" is. If its plural leads to it, it stays as it is.
    reached = set(lemmas.values())
    return {word: normalise(word) if normalise(word) in reached else lemma for word, lemma in lemmas.items()}


def possessive_places(words: Words) -> list[int]:
    """Those of the words that are the s of a possessive."""
    text, listed, starts, ends = words
    if "s" not in listed:
        return []
    each_s = (place for place in range(1, len(listed)) if listed[place] == "s")
    return [place for place in each_s if text[ends[place - 1] : starts[place]] in _APOSTROPHES]


def marks_in(words: Words, first: int, stop: int) -> str:
    if first == stop:
        return ""
    end = words.ends[stop - 1]
    signs = signs_after(words, stop) if words.text[end : end + 1] in ("+", "#") else ""
    if words.text[words.starts[first] : end].replace(" ", "").isalnum():  # as most are
        return signs
    gaps = [words.text[words.ends[place - 1] : words.starts[place]] for place in range(first + 1, stop)]
    return _marks_among("".join(gaps)) + signs


@lru_cache(maxsize=1 << 12)
def _marks_among(gaps: str) -> str:
    return _NO_MARK.sub("", normalise(gaps)) if gaps.strip() else ""


def signs_after(words: Words, stop: int) -> str:
    following = words.starts[stop] if stop < len(words.starts) else len(words.text) + 1
    signs = _SIGNS.match(words.text, words.ends[stop - 1])
    return signs[0] if signs and signs.end() < following else ""


@lru_cache(maxsize=1 << 18)
def singular(word: str) -> str:
    """Only what looks like an English plural goes to the lemmatiser, which would also join baked and baking."""
    if len(word) < 3 or not word.endswith(("s", *_IRREGULAR_ENDINGS)):
        return word.replace(".", "")
    import simplemma

    if simplemma.is_known(word, "en"):
        return _AS_NOUNS.get(word) or simplemma.lemmatize(word, "en").casefold()
    if word.endswith("s") and not word.endswith(_SINGULAR_ENDINGS) and "." not in word:
        return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|s$", "", word)
    return word.replace(".", "")
