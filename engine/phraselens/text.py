"""Words: normalised ICU segments that remember where they stand in the text."""

import re
import unicodedata
from bisect import bisect_left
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
STOP = "."  # never a word
_STOP = re.compile(r"""[.!?…]["'”’)\]]*\s|[。！？।॥؟]|\n\s*\n""")
_ABBREVIATIONS = frozenset(
    """mr mrs ms mme mlle dr dra prof sr sra jr st ste mt mts ft pt rd ave av blvd gen col capt lt sgt rev gov hon
    vs inc corp co ltd bros dept univ approx ca oz lb lbs tsp tbsp vol nr dipl hl ул им св пр डॉ""".split()  # noqa: SIM905
)
_TITLES = ("dr", "st", "mt", "ft", "prof", "gen", "capt", "sgt", "rev", "gov", "vs")  # ICU lacks some
_LAST_WORD = re.compile(r"\b(\w+)\. +$")
_CAPITAL_ABBREVIATIONS = ("No", "Sen", "Rep", "Fr", "Sta", "Sto")
_PLAIN_WORD = re.compile("([a-z0-9]+)")
_JOINER = re.compile(r"[_@]|[.,:;]\w")  # without these, ICU's words in ASCII are the runs of letters and digits
_JOINER_OR_STOP = re.compile(r"[_@.!?\n,:;](?<![,:;](?= ))")
_AS_PLAIN_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256)).lower()
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}"
_UNSPACED = regex.compile(f"[{_UNSPACED_SCRIPTS}]")
# In these a particle or an article can be part of a word, so a concept's edge can lie inside one.
ATTACHING_SCRIPTS = regex.compile(rf"[{_UNSPACED_SCRIPTS}\p{{Hangul}}\p{{Hebrew}}\p{{Arabic}}\p{{M}}]+")


class Words(NamedTuple):
    """A text's words. `starts` and `ends` index the unchanged text, in code points."""

    text: str
    words: list[str]
    starts: list[int]
    ends: list[int]

    def is_inside_a_word(self, offset: int) -> bool:
        last = bisect_left(self.starts, offset) - 1
        return last >= 0 and offset < self.ends[last]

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


def sentence_starts(words: Words) -> list[int]:
    """The places of the words that begin a further sentence. No phrase runs across one."""
    text, _, starts, ends = words
    if len(starts) < 2 or not _STOP.search(text, ends[0], starts[-1]):
        return []
    places = {bisect_left(starts, stop.end()): None for stop in _STOP.finditer(text, ends[0], starts[-1])}
    return [
        place
        for place in places
        if _STOP.search(gap := text[ends[place - 1] : starts[place]])
        and (
            gap.strip() not in (".", ".,")
            or "\n\n" in gap
            or not is_abbreviation(text[starts[place - 1] : ends[place - 1]])
        )
    ]


@lru_cache(maxsize=1 << 12)
def is_abbreviation(word: str) -> bool:
    """Whether a full stop after this word leaves the sentence open, as in Mt. Fuji, J. Doe or 16. Jahrhundert."""
    if (len(word) == 1 and word != "I") or (word.isdigit() and len(word) == 2) or re.fullmatch(r"(\w\w?\.)+\w", word):
        return True
    is_listed = word.casefold() in _ABBREVIATIONS or word in _CAPITAL_ABBREVIATIONS
    return is_listed or len([*SentenceBreaker(_encodable(f"{word}. Next"), _SENTENCE_RULES)]) == 1


def with_stops(words: Words) -> list[str]:
    """The words, with `STOP` between sentences."""
    if not (starts := set(sentence_starts(words))):
        return words.words
    return [piece for place, word in enumerate(words.words) for piece in ((STOP, word) if place in starts else (word,))]


def spaced_words(text: str) -> str:
    """`with_stops` of a text's words, with one or more spaces between them. It is quick for a plain text."""
    if text.isascii() and not _JOINER_OR_STOP.search(text.rstrip(" .!?")):
        return text.encode().translate(_AS_PLAIN_WORDS).decode()
    return " ".join(with_stops(segment(text)))


def holds_phrase(text: str, phrase: str) -> bool:
    """Whether `text` has the words of `phrase` in a row."""
    # Without spaces, the same characters can be cut differently in another context.
    joint = "" if _UNSPACED.search(phrase) else " "
    haystack, needle = (joint.join(["", *words, ""]) for words in (with_stops(segment(text)), segment(phrase).words))
    return needle in haystack


def split_sentences(prose: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its offset. A single line break is taken for wrapping, not for an end."""
    unwrapped = re.sub(r"(?<![\r\n])\r?\n(?![ \t]*\r?\n)", lambda found: " " * len(found[0]), _encodable(prose))
    start = end = 0
    for piece in SentenceBreaker(unwrapped, _SENTENCE_RULES):
        end += len(piece)
        last = _LAST_WORD.search(piece[-12:])
        if end < len(prose) and last and last[1].casefold() in _TITLES:
            continue
        if sentence := prose[start:end].strip():
            yield prose.index(sentence, start), sentence
        start = end


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
