"""What the spellings of one term share, whatever their case, number, hyphens and possessives."""

import re
from functools import lru_cache
from typing import NamedTuple

from phraselens.text import Words, normalise, segment

_IRREGULAR_ENDINGS = ("men", "children", "feet", "teeth", "ice", "geese", "oxen", "ae", "i", "a")
_AS_NOUNS = {"leaves": "leaf", "lives": "life", "lenses": "lens", "curries": "curry"}  # simplemma has others first
_SINGULAR_ENDINGS = ("ss", "us", "is")
_APOSTROPHES = ("'", "\u2018", "\u2019", "\u02bc")
_NO_MARK = re.compile(r"[\s\-\u2010-\u2013'\u2018\u2019\u02bc.]")
_SIGNS = re.compile(r"[+#]*")


class TermKey(NamedTuple):
    """`marks` are the signs between and after its words, which tell C# from C++ and a term from a list."""

    words: tuple[str, ...]
    marks: str


def key_of(term: str) -> TermKey:
    words = segment(term)
    places = content_places(words)
    return TermKey(tuple(singular(words.words[place]) for place in places), marks_in(words, 0, len(words.words)))


def content_places(words: Words) -> list[int] | range:
    """Those of all the words but the s of a possessive."""
    text, listed, starts, ends = words
    if "s" not in listed:
        return range(len(listed))
    gaps = ["", *(text[end:start] for end, start in zip(ends, starts[1:], strict=False))]
    return [place for place, word in enumerate(listed) if word != "s" or gaps[place] not in _APOSTROPHES]


def marks_in(words: Words, first: int, stop: int) -> str:
    if first == stop:
        return ""
    text, _, starts, ends = words
    if text[starts[first] : ends[stop - 1] + 1].replace(" ", "").isalnum():  # as most are
        return ""
    gaps = "".join([text[ends[place - 1] : starts[place]] for place in range(first + 1, stop)])
    return (_NO_MARK.sub("", normalise(gaps)) if gaps.strip() else "") + signs_after(words, stop)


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
