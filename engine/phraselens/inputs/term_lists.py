"""A list of terms: what `terms` wrote, as a spreadsheet saved it again, or one term a line."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from phraselens.errors import UsageError, missing_file
from phraselens.inputs.lines import STDIN, Line, input_error, sound_lines, suffix_of
from phraselens.inputs.sentences import peek_json
from phraselens.inputs.tables import FORMATS, Row, has_header, json_rows, read_rows, separated_rows
from phraselens.records import StrPath

_COLUMNS = ("term", "terms")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_terms(path: StrPath, encoding: str = "utf-8") -> dict[str, list[str]]:
    """Each term, with the variants that are listed beside it."""
    if (path := Path(path)) != STDIN and not path.exists():
        raise missing_file(path)
    terms: dict[str, list[str]] = {}
    for line, fields, problem in _rows(path, encoding):
        term = next((fields[name] for name in _COLUMNS if name in fields), None)
        if problem or not isinstance(term, str):
            raise input_error(path, line, problem or "there is no text in a field 'term'. Add it, or remove the line")
        variants = fields.get("variants") or ()
        if term := _unguarded(term):  # a row whose term was cleared is dropped
            listed = variants.split(";") if isinstance(variants, str) else map(str, variants)
            terms.setdefault(term, []).extend(filter(None, map(_unguarded, listed)))
    if not terms:
        raise UsageError(f"{path} holds no term. Write one a line, or a table with a column called term.")
    return terms


def _rows(path: Path, encoding: str) -> Iterator[Row]:
    if suffix_of(path) == ".parquet":
        return read_rows(path, _COLUMNS)
    is_json, lines = peek_json(_sheet(path) if suffix_of(path) in _WORKBOOKS else sound_lines(path, encoding))
    if is_json:
        return json_rows(lines)
    is_table = suffix_of(path) in (*FORMATS, *_WORKBOOKS)
    opening = [*islice(lines, 100)]
    lines = chain(opening, lines)
    if has_header(opening if is_table else opening[:1], _COLUMNS):
        return separated_rows(path, lines, _COLUMNS)
    return (Row(line.number, {"term": _only_cell(path, line) if is_table else line.text}) for line in lines)


def _only_cell(path: Path, line: Line) -> str:
    """A spreadsheet pads a column with separators, and quotes a cell that has one."""
    text = line.text.strip(",;\t ")
    if any(any(next(csv.reader([text], delimiter=separator))[1:]) for separator in ",;\t" if separator in text):
        raise input_error(
            path, line.number, "this row has several cells, and no header calls one of them 'term'. Add one"
        )
    return next(csv.reader([text]))[0] if text.startswith('"') else text


def _sheet(path: Path) -> Iterator[Line]:
    """A workbook's first sheet, as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        rows = (
            CalamineWorkbook.from_path(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python(skip_empty_area=False)
        )
    except (CalamineError, OSError) as error:
        raise UsageError(f"Cannot read {path} as a workbook ({error}). Save it again, or as CSV UTF-8.") from error
    for number, row in enumerate(rows, 1):
        cells = (" ".join(str(int(x) if isinstance(x, float) and x.is_integer() else x).split()) for x in row)
        yield Line(number, ",".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells))


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    text = cell.strip()
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
