"""What a word's vector leaves out: its case, and the punctuation on either side of it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from phraselens.text import Words

# Spaces count only by their absence, so that tokenised text and text as typed look nearly the same.
_GAPS = [
    re.compile(pattern)
    for pattern in (
        r"^\S+$",
        r"^$",
        "[-\u2010-\u2014]",
        "['\u2018\u2019]",
        "[,，、،]",
        "[.。।]",
        "[:;：；]",
        '["“”„«»「」《》]',
        r"[(\[{（]",
        r"[)\]}）]",
        "&",
        "[@#]$",
        "/",
        "[!?！？¡¿]",
        "[·・]",
        r"\S",
        r"\S\s*\S",
    )
]
_SHAPES = 8
CAPITAL = 0  # the place of the mark for a first letter in upper case
MARKS = _SHAPES + 2 * len(_GAPS)


def marks_of(words: Words) -> Iterator[int]:
    """For each word, a set of `MARKS` bits."""
    text, _, starts, ends = words
    gaps = [text[end:start] for end, start in zip([0, *ends], [*starts, len(text)], strict=True)]
    gaps[0] = f" {gaps[0]}"
    gaps[-1] = f"{gaps[-1]} "
    gap_bits = [*map(_gap_bits, gaps)]
    for start, end, before, after in zip(starts, ends, gap_bits, gap_bits[1:], strict=False):
        punctuation = before | after << len(_GAPS)
        yield _shape_bits(text[start:end]) | punctuation << _SHAPES


@lru_cache(maxsize=1 << 16)
def _shape_bits(word: str) -> int:
    has_inner_capital = word[1:] != word[1:].lower()
    shapes = (
        word[0].isupper(),
        word.islower(),
        word.isupper() and len(word) > 1,
        has_inner_capital and not word.isupper(),
        any(map(str.isdigit, word)),
        word.isdigit(),
        len(word) == 1,
        len(word) > 6,
    )
    return sum(shape << place for place, shape in enumerate(shapes))


@lru_cache(maxsize=1 << 12)
def _gap_bits(gap: str) -> int:
    return sum(bool(pattern.search(gap)) << place for place, pattern in enumerate(_GAPS))
