"""Captions files: which image each caption belongs to."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from phraselens.errors import UsageError, did_you_mean
from phraselens.inputs.lines import input_error, read_text, suffix_of
from phraselens.inputs.tables import Row, column_key, read_rows

IMAGE_COLUMNS = ("file_name", "filename", "image", "image_path", "image_name", "file", "path")
CAPTION_COLUMNS = ("text", "caption", "captions", "sentence", "description")
NEVER_CAPTIONS = ("id", "split", "source", "author", "credit", "license", "licence", "date", "url", "hash", "sha256")
_QUOTED = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[,\s]*)*\]")


def read_captions(path: Path, column: str | None, encoding: str) -> Iterator[tuple[int, str, str]]:
    """(line, image path, caption) from CSV, TSV, JSON Lines, Parquet or COCO JSON."""

    def rows() -> Iterator[Row]:
        return _json_rows(path, encoding) if suffix_of(path) == ".json" else read_rows(path, IMAGE_COLUMNS, encoding)

    names: tuple[str, ...] = ()
    for line, fields, problem in rows():
        if problem:
            raise input_error(path, line, problem)
        image_column, caption_column = names = names or _choose_columns(path, line, fields, column, rows)
        image = fields.get(image_column)
        if not isinstance(image, str) or not image.strip():
            raise input_error(path, line, f"there is no image path in {image_column!r}. Fill it in, or remove the row")
        cell, image = fields.get(caption_column), image.strip().replace("\\", "/")
        if type(cell) is str and cell[:1] != "[":
            yield line, image, cell
            continue
        for text in listed_in(cell) or [None]:
            if isinstance(text, dict | list):
                raise input_error(
                    path, line, f"{caption_column!r} is not text or a list of texts. Name another with --text-column"
                )
            yield line, image, "" if text is None else str(text)


def listed_in(cell: Any) -> list[Any]:
    """pandas and numpy write a list into one cell, as Python would print it."""
    if isinstance(cell, str) and cell.startswith("[") and _LIST.fullmatch(cell):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(text) for text in re.findall(_QUOTED, cell)]
    return cell if isinstance(cell, list) else [cell]


def _choose_columns(
    path: Path, line: int, first: dict[str, Any], wanted: str | None, rows: Callable[[], Iterator[Row]]
) -> tuple[str, str]:
    image = next((name for name in IMAGE_COLUMNS if name in first), None)
    if image is None:
        raise input_error(path, line, "there is no field 'file_name' with the image's path. Add or rename it")
    known, examples = [column_key(wanted)] if wanted else CAPTION_COLUMNS, dict(first)
    if first.keys().isdisjoint(known):  # JSON Lines may leave a field out where it is empty
        for row in rows():
            examples |= {name: value for name, value in row.fields.items() if not _is_words(examples.get(name))}
    others = [name for name in examples if name and name != image]
    candidates = [name for name in others if name in known]
    if not (candidates or wanted) and len(others) == 1 and others[0] not in NEVER_CAPTIONS:
        candidates = [name for name in others if _is_words(examples[name])]
    if len(candidates) != 1:
        near = did_you_mean(wanted or "", others)
        cause = f"there is no column {wanted!r}" if wanted else "cannot tell which column holds the captions"
        raise input_error(
            path,
            line,
            f"{cause}. {near}Choose from {', '.join(others) or 'nothing'} with --text-column",
        )
    return image, candidates[0]


def _is_words(cell: Any) -> bool:
    return isinstance(cell, str | list) and any(map(str.isalpha, str(cell))) and "://" not in str(cell)


def _json_rows(path: Path, encoding: str) -> Iterator[Row]:
    """A COCO file's annotations, numbered in order, or JSON Lines under the other suffix."""
    try:
        document = json.loads(read_text(path, encoding))
    except (ValueError, RecursionError) as error:
        syntax = error if isinstance(error, json.JSONDecodeError) else None
        if not syntax or syntax.msg != "Extra data":
            raise input_error(
                path, syntax.lineno if syntax else 1, "this is not valid JSON. It may be cut off; copy it again"
            ) from None
        document = {"file_name": None}
    if isinstance(document, dict) and "file_name" in document:
        yield from read_rows(path, IMAGE_COLUMNS, encoding, "jsonl")
        return
    try:
        files = {image["id"]: image["file_name"] for image in document["images"]}
        for number, annotation in enumerate(document["annotations"], 1):
            yield Row(number, {"file_name": files[annotation["image_id"]], "caption": annotation["caption"]})
    except (KeyError, TypeError) as error:
        raise UsageError(
            f"{path} is not a COCO captions file (at {error}). It needs `images` with `id` and `file_name`, "
            "and `annotations` with the `image_id` of one of them and a `caption`."
        ) from None
