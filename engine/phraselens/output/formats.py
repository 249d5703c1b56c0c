"""Rows and results as text."""

import csv
import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import orjson

from phraselens.evaluation.estimates import Estimate
from phraselens.output.destination import Destination
from phraselens.output.tables import cell_text, write_latex, write_markdown
from phraselens.output.terminal import clear_progress, printable
from phraselens.records import Concept, Labelled, Result
from phraselens.text import segment
from phraselens_models.catalog.watson import as_reply
from phraselens_models.streams import batched

Row = Mapping[str, Any]
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_TABLE_ROWS = 50
_LABEL_COLUMNS = ("path", "sha256", "label", "label_id", "confidence", "error")
_CONCEPT_COLUMNS = ("concept", "start", "end", "score", "labels", "reason", "sources")


def as_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # it takes neither lone surrogates nor very large integers
        return json.dumps(value, separators=(",", ":"), default=dataclasses.asdict).encode()


def write_rows(rows: Iterable[Row], form: str, out: Destination) -> None:
    if form == "json":
        _write_json_array(rows, out)
    else:
        writers = {"jsonl": write_json_lines, "csv": _write_csv, "table": _write_table, "md": write_markdown}
        (writers | {"tex": write_latex})[form](rows, out)


def write_tables(tables: Mapping[str, Iterable[Row]], form: str, out: Destination) -> None:
    """A terminal gets all, each under its heading. Any other format holds one table, the first."""
    for heading, rows in tables.items() if form == "table" else [("", next(iter(tables.values())))]:
        listed = list(rows)
        if heading and listed:
            out.write(f"\n{heading}\n")
        write_rows(_with_interval_columns(listed) if form == "csv" else listed, form, out)


def _with_interval_columns(rows: Sequence[Row]) -> Iterator[Row]:
    """So that a spreadsheet gets numbers."""
    estimated = {name for row in rows for name, value in row.items() if isinstance(value, Estimate)}
    for row in rows:
        cells = dict[str, Any]()
        for name, value in row.items():
            if name in estimated:
                figures = dataclasses.astuple(value) if value else (None,) * 3
                cells.update(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
            else:
                cells[name] = value
        yield cells


def write_lines(lines: Iterator[dict[str, Any]], form: str, out: Destination) -> None:
    """The lines of `extract` or `label`, in a format that keeps all their fields."""
    if form != "parquet":
        write_rows(lines, form, out)
        return
    from phraselens.output.parquet import LABELS, RESULTS, result_row, write_parquet

    opening = [*islice(lines, 1)]
    if opening and "path" in opening[0]:
        write_parquet(chain(opening, lines), LABELS, out)
    else:
        write_parquet(map(result_row, chain(opening, lines)), RESULTS, out)


def write_json_lines(rows: Iterable[Row], out: Destination) -> None:
    for row in rows:
        out.write_bytes(as_json(row) + b"\n")


def _write_json_array(rows: Iterable[Row], out: Destination, before: bytes = b"", after: bytes = b"\n") -> int:
    count = 0
    out.write_bytes(before + b"[")
    for count, row in enumerate(rows, 1):
        out.write_bytes((b"\n" if count == 1 else b",\n") + as_json(row))
    out.write_bytes(b"\n]" + after)
    return count


def write_labelled(images: Iterable[Labelled], form: str, out: Destination, top: int = 1) -> None:
    rows = (image.to_dict() for image in images)
    if form == "watson":  # one v3 reply that holds all the images
        replies = (as_reply(image.path, image.outcome) for image in images)
        count = _write_json_array(replies, out, before=b'{"images":', after=b"")
        out.write(f',"images_processed":{count},"custom_classes":0}}\n')
    elif form in ("csv", "table"):
        columns = [name for name in _LABEL_COLUMNS if form == "csv" or name != "sha256"]
        write_rows(({name: row.get(name) for name in columns} | _next_best(row, top, form) for row in rows), form, out)
    else:
        write_lines(rows, form, out)


def _next_best(row: Row, top: int, form: str) -> dict[str, Any]:
    others = row.get("top", ())[1:]
    if form == "table":
        return {"next": ", ".join(f"{own['label']} {own['confidence']:.2f}" for own in others) or None}
    places: Iterable[tuple[int, Row]] = enumerate([*others, *[{}] * (top - 1 - len(others))], 2)
    return {f"{name}_{rank}": own.get(name) for rank, own in places for name in ("label", "label_id", "confidence")}


def _write_csv(rows: Iterable[Row], out: Destination) -> None:
    writer = csv.writer(out, lineterminator="\n" if out.is_terminal else "\r\n")
    for number, row in enumerate(rows):
        if number == 0:
            writer.writerow(map(_inert, row))
        writer.writerow(value if isinstance(value, int | float) else _inert(cell_text(value)) for value in row.values())


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _write_table(rows: Iterable[Row], out: Destination) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(force_terminal=out.is_terminal, width=None if out.is_terminal else 240)
    for batch in batched(rows, _TABLE_ROWS):
        names = [
            name for name in {n: None for row in batch for n in row} if any(r.get(name) is not None for r in batch)
        ]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in names:
            table.add_column(Text(printable(name.replace("_", " ") if name.isidentifier() else name)), overflow="fold")
        for row in batch:
            cells = (
                f"{value:.4g}" if isinstance(value := row.get(name), float) else cell_text(value) for name in names
            )
            table.add_row(*(Text(printable(cell)) for cell in cells))
        with console.capture() as captured:
            console.print(table)
        clear_progress()
        out.file.write(re.sub(" +\n", "\n", captured.get()).encode())
        out.file.flush()


def write_results(results: Iterable[Result], form: str, out: Destination, parts: Sequence[str] = ()) -> None:
    """`parts` are those of a score that get a column in CSV and in a table."""
    if form == "conll":
        for result in results:
            out.write(_as_conll(result))
    elif form in ("csv", "table"):
        rows_of = _csv_rows if form == "csv" else _table_rows
        write_rows((row for result in results for row in rows_of(result, parts)), form, out)
    else:
        write_lines((result.to_dict() for result in results), form, out)


def _spans_in_rows(result: Result) -> Sequence[Concept | None]:
    """A row for each concept, or with `--explain` each span, and one for a sentence that has none."""
    return (result.concepts if result.spans is None else result.spans) or [None]


def _csv_rows(result: Result, parts: Sequence[str]) -> Iterator[Row]:
    blank = result.heading() | dict.fromkeys((*_CONCEPT_COLUMNS, *parts, "proper", "kind")) | {"reason": result.reason}
    for span in _spans_in_rows(result):
        row = dict(blank)
        if span:
            row.update(concept=span.text, start=span.start, end=span.end, score=span.score)
            row.update(labels=span.labels, sources=span.sources, proper=span.proper, kind=span.kind)
            row.update((name, span.parts[name]) for name in parts)
        yield row


def _table_rows(result: Result, parts: Sequence[str]) -> Iterator[Row]:
    for number, span in enumerate(_spans_in_rows(result)):
        row = dict.fromkeys(("id", "text", "concept", "kind", "proper", "score", "labels", "pictures", *parts, "note"))
        if number == 0:
            row.update(id=result.id, text=result.text, note=result.note or None)
        if span:
            row.update(concept=span.text, kind=span.kind, proper=span.proper, score=span.score)
            row.update(labels=_tallied(span.labels) or None, pictures=_tallied(span.sources) or None)
            row.update((name, span.parts[name]) for name in parts)
        yield row


def _tallied(labels: Iterable[str | None]) -> str:
    return ", ".join(f"{name} ×{count}" for name, count in Counter(filter(None, labels)).most_common(5))


def _as_conll(result: Result) -> str:
    text, lines = result.text, []
    if not result.is_sound:
        lines.append(f"# id = {result.id!r}, {result.status}: {result.reason!r}")
    for start, end in result.sentence.tokens or _tokens(text, result.concepts):
        concept = next((concept for concept in result.concepts if concept.start <= start < concept.end), None)
        tag = "O" if concept is None else "B-CONCEPT" if start == concept.start else "I-CONCEPT"
        lines.append(f"{' '.join(text[start:end].split())}\t{tag}")
    return "\n".join(lines) + "\n\n"


def _tokens(text: str, concepts: Sequence[Concept]) -> Iterator[tuple[int, int]]:
    """Words, and the runs of punctuation between them. A particle that a concept leaves out is a token too."""
    words = segment(text)
    concept_edges = [edge for concept in concepts for edge in (concept.start, concept.end)]
    for start, end in pairwise(sorted({0, *words.starts, *words.ends, *concept_edges, len(text)})):
        yield from (found.span() for found in re.compile(r"\S+").finditer(text, start, end))
