"""Captions files: which image each caption belongs to."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from phraselens.errors import UsageError
from phraselens.inputs.lines import input_error, read_text, suffix_of
from phraselens.inputs.tables import Row, column_key, read_rows

IMAGE_COLUMNS = ("file_name", "filename", "image", "image_path", "image_name", "file", "path")
CAPTION_COLUMNS = ("text", "caption", "captions", "sentence", "description")


def read_captions(path: Path, column: str | None, encoding: str) -> Iterator[tuple[int, str, str]]:
    """(line, image path, caption) from CSV, TSV, JSON Lines, Parquet or COCO JSON."""
    names: tuple[str, ...] = ()
    is_json = suffix_of(path) == ".json"
    for line, fields, problem in _json_rows(path, encoding) if is_json else read_rows(path, IMAGE_COLUMNS, encoding):
        if problem:
            raise input_error(path, line, problem)
        image_column, caption_column = names = names or _choose_columns(path, line, fields, column)
        image, caption = fields.get(image_column), fields.get(caption_column)
        if not isinstance(image, str) or not image.strip():
            raise input_error(path, line, f"there is no image path in {image_column!r}")
        for text in caption if isinstance(caption, list) else [caption]:
            if isinstance(text, dict | list):
                raise input_error(path, line, f"{caption_column!r} is not text or a list of texts")
            yield line, image.strip().replace("\\", "/"), "" if text is None else str(text)


def _choose_columns(path: Path, line: int, fields: dict[str, Any], wanted: str | None) -> tuple[str, str]:
    image = next((name for name in IMAGE_COLUMNS if name in fields), None)
    if image is None:
        raise input_error(path, line, "there is no field 'file_name' with the image's path")
    others = [name for name in fields if name and name != image]
    if wanted:
        candidates = [name for name in others if name == column_key(wanted)]
    else:
        candidates = [name for name in others if name in CAPTION_COLUMNS] or others
    if len(candidates) != 1:
        cause = f"there is no column {wanted!r}" if wanted else "cannot tell which column holds the captions"
        raise input_error(path, line, f"{cause}. Choose from {', '.join(others) or 'nothing'} with --text-column")
    return image, candidates[0]


def _json_rows(path: Path, encoding: str) -> Iterator[Row]:
    """A COCO file's annotations, numbered in order, or JSON Lines under the other suffix."""
    try:
        document = json.loads(read_text(path, encoding))
    except (ValueError, RecursionError) as error:
        syntax = error if isinstance(error, json.JSONDecodeError) else None
        if not syntax or syntax.msg != "Extra data":
            raise input_error(path, syntax.lineno if syntax else 1, "this is not valid JSON") from None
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
