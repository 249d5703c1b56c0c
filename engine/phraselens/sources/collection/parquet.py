"""Images in a Parquet column, as img2dataset and the Hugging Face hub store them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from phraselens.contracts import Location
from phraselens.errors import UsageError, did_you_mean
from phraselens.inputs.tables import column_key
from phraselens.sources.collection.archives import Entry, LeaveOut
from phraselens.sources.collection.captions import CAPTION_COLUMNS, NEVER_CAPTIONS, listed_in
from phraselens.sources.files import version_of

_RAW_COLUMNS = ("jpg", "png", "webp", "image")
_CLASS_COLUMNS = ("label", "labels", "class", "category", "fine_label")
_NAMES_A_FILE = re.compile(r"(^|_)(id|key|url|path|file|filename|status|message|exif)$|^file_?name$")


def in_parquet(folder: Path, name: str, column: str | None, leave_out: LeaveOut, captioned: bool) -> Iterator[Entry]:
    """A file without images gives nothing: img2dataset writes one beside each shard."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path, version = folder / name, version_of((folder / name).stat())
    try:
        with pq.ParquetFile(path) as file:
            schema = file.schema_arrow
            if not (image := image_column(schema)):
                return
            classes = _class_names(schema)
            captions = _caption_columns(path, schema, classes, column) if captioned else []
            batches = (batch.to_pylist() for batch in file.iter_batches(1024, columns=captions))
            rows = (row for batch in batches for row in batch)
            for number, has_image in enumerate(_has_image(file, image)):
                location = Location(name, f"{number:09}.{image}", number, 0, version)
                texts = (
                    [x for own, cell in next(rows).items() for x in _texts(cell, classes.get(own))] if captions else []
                )
                if has_image:
                    yield from ((location, text) for text in texts or [""])
                elif "status" not in schema.names:  # otherwise a download that failed, as img2dataset has told
                    leave_out(f"{path} has no image bytes in row {number:,}")
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path} as Parquet ({error}). Copy or download it again.") from error


def columns_of(path: Path) -> tuple[list[str], str | None]:
    """A file's columns, and the one that holds images."""
    import pyarrow.parquet as pq

    try:
        schema = pq.read_schema(path)
    except (OSError, ValueError):
        return [], None
    return schema.names, image_column(schema)


def image_column(schema: Any) -> str | None:
    def holds_images(field: Any) -> bool:
        kind = _features(schema).get(field.name, {}).get("_type", "Image")  # sound is stored as `{bytes, path}` too
        is_struct = str(field.type).startswith("struct<") and field.type.get_field_index("bytes") >= 0
        return kind == "Image" if is_struct else field.name in _RAW_COLUMNS and "binary" in str(field.type)

    names = [field.name for field in schema if holds_images(field)]
    return "image" if "image" in names else next(iter(names), None)


def _features(schema: Any) -> dict[str, dict[str, Any]]:
    """What the `datasets` library says of each column. A list is described by its items."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        items = {name: own[0] if isinstance(own, list) else own.get("feature", own) for name, own in features.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {name: own for name, own in items.items() if isinstance(own, dict)}


def _class_names(schema: Any) -> dict[str, list[str]]:
    return {name: own["names"] for name, own in _features(schema).items() if isinstance(own.get("names"), list)}


def _caption_columns(path: Path, schema: Any, classes: dict[str, list[str]], wanted: str | None) -> list[str]:
    """Captions, else class names, else the one other column of text. With none, the images have no captions."""
    texts = [field.name for field in schema if re.fullmatch(r"(\w*list<\w+: )?(large_)?string>?", str(field.type))]
    if wanted:
        if not (named := [name for name in schema.names if column_key(name) == column_key(wanted)]):
            near = did_you_mean(wanted, schema.names)
            raise UsageError(
                f"{path} has no column {wanted!r}. {near}Give --text-column one of: {', '.join(schema.names)}."
            )
        return named
    known = [name for name in texts if re.sub(r"_?\d+$", "", column_key(name)) in (*CAPTION_COLUMNS, "txt")]
    labels = [name for name in (*classes, *texts) if column_key(name) in _CLASS_COLUMNS]
    others = [x for x in texts if column_key(x) not in NEVER_CAPTIONS and not _NAMES_A_FILE.search(column_key(x))]
    if not (known or labels) and len(others := [*classes, *others]) > 1:
        raise UsageError(
            f"{path}: cannot tell which column holds the captions. Give --text-column one of: {', '.join(others)}."
        )
    return ["caption"] if "caption" in known and "status" in schema.names else known or labels[:1] or others


def _texts(cell: Any, classes: list[str] | None) -> Iterator[str]:
    for value in listed_in(cell):
        if classes and isinstance(value, int):  # test splits have -1, and ImageNet lists a class's several names
            yield from classes[value].replace("_", " ").split(", ") if 0 <= value < len(classes) else ()
        elif value is not None:
            yield str(value)


def _has_image(file: Any, image: str) -> Iterator[bool]:
    """For each row. The images themselves are read only in a group of rows where some may be missing."""
    import pyarrow.compute as pc

    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        chunks = (group.column(place) for place in range(group.num_columns))
        statistics = next(own for own in chunks if own.path_in_schema in (image, f"{image}.bytes")).statistics
        if "status" in file.schema_arrow.names:
            yield from (status == "success" for status in file.read_row_group(number, ["status"])[0].to_pylist())
        elif statistics and statistics.has_null_count and not statistics.null_count:
            yield from [True] * group.num_rows
        else:
            cells = file.read_row_group(number, [image])[0]
            yield from (pc.struct_field(cells, "bytes") if cells.type.num_fields else cells).is_valid().to_pylist()
