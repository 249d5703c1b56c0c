"""Reads the public sets, and says which of their sentences are for fitting, for choosing and for the figures."""

import csv
import json
import lzma
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import phraselens

FIT, CHOOSE, FIGURE = "fit", "choose", "figure"
COLLECTIONS = ("flickr", "recipes")
ENGLISH = ("news", "tweets", "reviews", "films", *COLLECTIONS)  # for tests only


class SetInfo(NamedTuple):
    name: str
    language: str
    may_be_fitted: bool
    marks: str  # names, terms or trees


class Mark(NamedTuple):
    start: int
    end: int
    type: str


class MarkedSentence(NamedTuple):
    text: str
    marks: list[Mark]


def listed_sets(folder: Path) -> list[SetInfo]:
    with (folder / "index.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [SetInfo(x["set"], x["set"].split("-")[0], x["use"] == "fit", x.get("marks", "trees")) for x in rows]


def lines_of(path: Path) -> list[str]:
    opener = lzma.open if path.suffix == ".xz" else open
    with opener(path, "rt", encoding="utf-8") as file:
        return [line.rstrip("\n") for line in file]


def marked_sentences(path: Path) -> Iterator[MarkedSentence]:
    for row in map(json.loads, lines_of(path)):
        types = row.get("types") or [""] * len(row["gold"])
        marks = [Mark(start, end, type_) for (start, end), type_ in zip(row["gold"], types, strict=True)]
        yield MarkedSentence(row["text"], marks)


def key_of(text: str) -> int:
    """The same for a sentence that several sets share, however they space it."""
    return zlib.crc32("".join(filter(str.isalnum, text.lower())).encode(errors="replace"))


def part_of(text: str, may_be_fitted: bool) -> str:
    """A set that may be fitted gives 5% each to choosing and to the figures. Any other gives 30% and 70%."""
    twentieth = key_of(text) % 20
    if not may_be_fitted:
        return CHOOSE if twentieth < 6 else FIGURE
    return {0: CHOOSE, 19: FIGURE}.get(twentieth, FIT)


def english_gold(data: Path, name: str, part: str | None = None) -> list["phraselens.Gold"]:
    """One of the `ENGLISH` sets, whole or in part."""
    gold = phraselens.read_gold(data / ("gold" if name in COLLECTIONS else "prose") / f"{name}.jsonl")
    return [item for item in gold if part in (None, part_of(item.sentence.text, may_be_fitted=False))]


def is_for_fitting(text: str, data: Path) -> bool:
    return part_of(text, may_be_fitted=True) == FIT and key_of(text) not in _test_keys(data)


@cache
def _test_keys(data: Path) -> frozenset[int]:
    """Some sets that may be fitted share sentences with the tests."""
    paths = [*(data / "prose").glob("*.jsonl"), *(data / "gold").glob("*.jsonl")]
    paths += [data / "marked" / f"{x.name}.jsonl.xz" for x in listed_sets(data / "marked") if not x.may_be_fitted]
    return frozenset(key_of(sentence.text) for path in paths for sentence in marked_sentences(path))
