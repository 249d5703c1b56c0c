"""Rows of named fields, from CSV, TSV, JSON Lines or Parquet."""

import csv
import json
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from phraselens.errors import UsageError, did_you_mean
from phraselens.inputs.lines import MAX_LINE, Line, input_error, read_lines, suffix_of

FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
JSON_ARRAY = re.compile(r"\s*\[\s*(\{|$)")
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN, _TITLE_LINES = 100, 3

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Row(NamedTuple):
    """`fields` are keyed by `column_key`."""

    line: int
    fields: dict[str, Any]
    problem: str | None = None


_new_row = partial(tuple.__new__, Row)  # several times as fast as the constructor


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def read_rows(path: Path, wanted: Sequence[str], encoding: str = "utf-8", form: str | None = None) -> Iterator[Row]:
    """The rows that are not blank. The header is the first row that names one of the `wanted` columns."""
    form = form or FORMATS.get(suffix_of(path), "csv")
    if form == "parquet":
        return _parquet_rows(path)
    lines = read_lines(path, encoding)
    return json_rows(lines) if form == "jsonl" else separated_rows(path, lines, [*map(column_key, wanted)])


def json_rows(lines: Iterable[Line], keep_names: bool = False) -> Iterator[Row]:
    for number, text, problem in lines:
        if problem:
            yield Row(number, {}, problem)
        elif JSON_ARRAY.match(text):
            yield Row(number, {}, "this is a JSON array. Write one object a line, as `jq -c '.[]'` does")
        elif text.strip():
            try:
                value = json.loads(text)
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large or too deep"
                yield Row(number, {}, f"not JSON ({cause})")
                continue
            if not isinstance(value, dict):
                yield Row(number, {}, "not a JSON object")
            else:
                yield Row(number, value if keep_names else {column_key(key): item for key, item in value.items()})


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            small = [column.name for column in file.schema_arrow if "binary" not in str(column.type)]
            rows = (row for batch in file.iter_batches(4096, columns=small) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Row(number, {column_key(key): item for key, item in row.items()})
    except (OSError, ValueError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path} as Parquet ({error}). Copy or write it again.") from error


def separated_rows(path: Path, lines: Iterator[Line], wanted: Sequence[str]) -> Iterator[Row]:
    separator, names = _find_header(path, lines, wanted)
    needed = 1 + min(place for place, name in enumerate(names) if name in wanted)
    width, last_length = len(names), len(names[-1])
    for number, cells, problem in _records(lines, separator):
        if len(cells) == width and len(cells[-1]) != last_length and cells[0].strip() and not problem:
            yield _new_row((number, dict(zip(names, cells)), None))  # noqa: B905 (a hot path)
            continue
        if not problem and any(cell.strip() for cell in cells[len(names) :]):
            problem = f"the row has more cells than the header. Put quotes around text that holds {separator!r}"
        if not problem and len(cells) < needed and "".join(cells).strip():
            problem = "the row has fewer cells than the header"
        if problem:
            yield Row(number, {}, problem)
        elif "".join(cells).strip() and not _repeats_header(cells, names):
            yield Row(number, dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False)))


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    return len(names) > 1 and len(cells[-1]) == len(names[-1]) and [*map(column_key, cells)] == names


def _find_header(path: Path, lines: Iterator[Line], wanted: Sequence[str]) -> tuple[str, list[str]]:
    above: list[Line] = []
    for line in lines:
        if line.problem:
            raise input_error(path, line.number, line.problem)
        if line.number > _HEADER_WITHIN:
            break
        readings = {separator: _names(line.text, separator) for separator in (_NO_SEPARATOR, *_SEPARATORS)}
        if fitting := [separator for separator, names in readings.items() if any(name in wanted for name in names)]:
            separator = max(fitting, key=lambda separator: len(readings[separator]))
            names = readings[separator]
            if repeated := [name for name in wanted if names.count(name) > 1]:
                raise input_error(path, line.number, f"two columns are called {repeated[0]!r}. Rename one")
            if header := _header_among(above, separator, names):
                cause = f"this looks like the header, and no column is called {wanted[0]!r}"
                raise input_error(path, header.number, f"{cause}. Name one with --text-column, or rename it")
            return separator, names
        above.append(line)
    cells = [name for line in above[:5] for separator in _SEPARATORS for name in _names(line.text, separator)]
    advice = f"{did_you_mean(wanted[0], cells)}Add or rename it, or name another with --text-column."
    raise UsageError(f"{path}: no header row names a column {' or '.join(map(repr, wanted))}. {advice}")


def has_header(lines: Iterable[Line], wanted: Sequence[str]) -> bool:
    return any(name in wanted for line in lines for separator in _SEPARATORS for name in _names(line.text, separator))


def _names(text: str, separator: str) -> list[str]:
    return [*map(column_key, next(csv.reader([text[:100_000]], delimiter=separator, skipinitialspace=True), []))]


def _header_among(above: list[Line], separator: str, names: list[str]) -> Line | None:
    """A line above that is more like the header than a title, so that `names` are only a row of data."""
    adjacent = list(takewhile(lambda line: line.text.strip(f" {separator}"), reversed(above)))
    if len(names) == 1:
        return adjacent[-1] if len(adjacent) > _TITLE_LINES else None
    has_number = any(name and not any(map(str.isalpha, name)) for name in names)
    for line in above:
        cells = _names(line.text, separator)
        filled = len(cells) - cells.count("")
        if len(cells) == len(names) and filled > 1 and (has_number or (line in adjacent and filled >= len(names) - 1)):
            return line
    return None


def _records(lines: Iterator[Line], separator: str) -> Iterator[tuple[int, list[str], str | None]]:
    """Each record's first line number, cells and problem."""
    while block := list(islice(lines, 1024)):
        (numbers, texts, problems), records = zip(*block, strict=True), []
        with suppress(csv.Error):
            records = list(csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True))
        if len(records) == len(block):
            yield from zip(numbers, records, problems, strict=True)
        else:
            yield from _uneven_records(deque(block), lines, separator)


def _uneven_records(
    unread: deque[Line], lines: Iterator[Line], separator: str
) -> Iterator[tuple[int, list[str], str | None]]:
    """Those that begin in `unread`, where a quoted cell runs over several lines or a quote is astray."""

    def next_line() -> Line | None:
        return unread.popleft() if unread else next(lines, None)

    def record_lines(taken: list[Line]) -> Iterator[str]:
        yield taken[0].text + "\n"
        while line := next_line():
            taken.append(line)
            yield line.text + "\n"

    while unread:
        first = unread.popleft()
        taken = [first]
        try:
            cells = next(csv.reader(record_lines(taken), delimiter=separator, skipinitialspace=True, strict=True))
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error  # two stray quotes have swallowed the rows between them
            yield first.number, cells, next((line.problem for line in taken if line.problem), None)
        except csv.Error:
            unread.extendleft(reversed(taken[1:]))
            if separator in ("\t", _NO_SEPARATOR):  # most such files use no quoting at all
                yield first.number, first.text.split(separator), first.problem
            else:
                yield first.number, [], 'a quote is not closed, or text follows it. Inside quotes, write " as ""'
