"""Words: normalised ICU segments that remember where they stand in the text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex
from icu4py.breakers import CharacterBreaker, SentenceBreaker, WordBreaker
from icu4py.locale import Locale

_ROOT = Locale("")
_SENTENCE_RULES = "en@ss=standard"  # the usual rules, and no break after "Mr."
_INVISIBLE = re.compile("[\u00ad\u061c\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_APOSTROPHE = re.compile("['\u2018\u2019\u02bc]")
_PLAIN_WORD = re.compile("([a-z0-9]+)")
_JOINER = re.compile(r"[_@]|[.,:;]\w")  # without these, ICU's words in ASCII are the runs of letters and digits
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]")


class Words(NamedTuple):
    """A text's words. `starts` and `ends` index the unchanged text, in code points."""

    text: str
    words: list[str]
    starts: list[int]
    ends: list[int]

    def phrase(self, first: int, stop: int) -> str:
        return " ".join(self.words[first:stop])

    def query(self, first: int, stop: int) -> str:
        """The span's own text, normalised, with the punctuation inside it."""
        return " ".join(normalise(self.text[self.starts[first] : self.ends[stop - 1]]).split())


def normalise(text: str) -> str:
    """NFKC and case folding, without soft hyphens and direction marks."""
    if text.isascii():
        return text.lower()
    visible = _INVISIBLE.sub("", _encodable(text))
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())


def segment(text: str) -> Words:
    if not text.isascii() or _JOINER.search(text):
        return segment_with_icu(text)
    pieces = _PLAIN_WORD.split(text.lower())
    edges = list(accumulate(map(len, pieces)))
    return Words(text, pieces[1::2], edges[:-1:2], edges[1::2])


def segment_with_icu(text: str) -> Words:
    normal, origins = _normalise_with_origins(text)
    words, starts, ends = [], [], []
    end = 0
    for piece in WordBreaker(_APOSTROPHE.sub(" ", normal), _ROOT):
        start, end = end, end + len(piece)  # ICU's own offsets count UTF-16 units
        if piece != " " and (piece.isalnum() or any(map(str.isalnum, piece))):
            words.append(piece)
            starts.append(start)
            ends.append(end)
    if origins is not None:
        starts, ends = [origins[start][0] for start in starts], [origins[end - 1][1] for end in ends]
    return Words(text, words, starts, ends)


def _normalise_with_origins(text: str) -> tuple[str, Sequence[tuple[int, int]] | None]:
    """The normal form, and for each of its characters the stretch of `text` behind it, unless they line up."""
    normal = normalise(text)
    if len(normal) == len(text) and normal == text.lower():
        return normal, None
    pieces, origins = [], []
    end = 0
    for cluster in CharacterBreaker(_encodable(text), _ROOT):
        start, end = end, end + len(cluster)
        pieces.append(piece := _normalise_cluster(cluster))
        origins += [(start, end)] * len(piece)
    return "".join(pieces), origins


_normalise_cluster = lru_cache(maxsize=1 << 15)(normalise)


def stands_alone(word: str) -> bool:
    """Whether one segment is a span by itself: in scripts without spaces, ICU keeps compounds whole."""
    return len(word) >= 3 and not word.isascii() and _UNSPACED.search(word) is not None


def holds_phrase(text: str, phrase: str) -> bool:
    """Whether `text` has the words of `phrase` in a row."""
    # Without spaces, the same characters can be cut differently in another context.
    joint = "" if _UNSPACED.search(phrase) else " "
    haystack, needle = (joint.join(["", *segment(part).words, ""]) for part in (text, phrase))
    return needle in haystack


def split_sentences(prose: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its offset. A single line break is taken for wrapping, not for an end."""
    unwrapped = re.sub(r"(?<![\r\n])\r?\n(?![ \t]*\r?\n)", lambda found: " " * len(found[0]), _encodable(prose))
    end = 0
    for piece in SentenceBreaker(unwrapped, _SENTENCE_RULES):
        start, end = end, end + len(piece)
        if sentence := prose[start:end].strip():
            yield prose.index(sentence, start), sentence


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
