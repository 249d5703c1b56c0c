"""Rows as Parquet, written a group at a time."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from phraselens.defaults import WRITTEN_HERE
from phraselens.output.destination import Destination
from phraselens_models.streams import batched

_GROUP_ROWS = 8192
_TEXT, _NUMBER, _WHOLE = pa.string(), pa.float64(), pa.int64()
_TEXTS = pa.list_(_TEXT)
_CLASS = {"label": _TEXT, "label_id": _TEXT, "confidence": _NUMBER}
_SPANS = pa.list_(
    pa.struct(
        {"text": _TEXT, "start": _WHOLE, "end": _WHOLE, "score": _NUMBER, "paper_score": _NUMBER}
        | {"proper": pa.bool_(), "kind": _TEXT}
        | {"labels": _TEXTS, "images": _TEXTS, "sources": _TEXTS, "noisy": _TEXTS, "parts": _TEXT}
    )
)
_PLACE = {"id": _TEXT, "file": _TEXT, "sentence": _WHOLE, "offset": _WHOLE}
RESULTS = _PLACE | {"text": _TEXT, "status": _TEXT, "reason": _TEXT}
RESULTS |= dict.fromkeys(("concepts", "runners_up", "spans"), _SPANS)
LABELS = {"path": _TEXT, "sha256": _TEXT, **_CLASS, "top": pa.list_(pa.struct(_CLASS)), "error": _TEXT}
EMBEDDINGS = {"path": _TEXT, "sha256": _TEXT, "embedding": pa.list_(pa.float32())}
EMBEDDING_SHARD = EMBEDDINGS | {"place": _WHOLE, "error": _TEXT}


def write_parquet(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, Any], out: Destination) -> None:
    """A shard's last line goes into the file's metadata."""
    schema, about = pa.schema(columns), {}
    with pq.ParquetWriter(out.file, schema, compression="zstd") as writer:
        for batch in batched(rows, _GROUP_ROWS):
            if "shard" in batch[-1]:
                about = dict(batch.pop())
            try:
                writer.write_table(pa.Table.from_pylist(batch, schema))
            except UnicodeError:  # a file's name can be any bytes, and Parquet's text is UTF-8
                writer.write_table(pa.Table.from_pylist(_encodable(batch), schema))
        writer.add_key_value_metadata({WRITTEN_HERE: json.dumps(about)})


def result_row(fields: dict[str, Any]) -> dict[str, Any]:
    """A column has one type, so ids are text, and a span's parts, which vary with the scorer, are JSON."""

    def span(own: dict[str, Any]) -> dict[str, Any]:
        parts = {name: value for name, value in own.items() if _SPANS.value_type.get_field_index(name) < 0}
        return own | {"parts": json.dumps(parts) if parts else None}

    spans = {name: [*map(span, own)] for name, own in fields.items() if RESULTS.get(name) == _SPANS}
    return fields | spans | {"id": str(fields["id"])}


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _encodable(own) for name, own in value.items()}
    if isinstance(value, list):
        return [*map(_encodable, value)]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
