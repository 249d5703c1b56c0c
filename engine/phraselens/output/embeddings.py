"""Embeddings as a NumPy or a Parquet file. An unreadable image keeps its row, with zeros or a null."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from phraselens.errors import UsageError
from phraselens.inputs.embeddings import paths_file, shard_file
from phraselens.output.destination import open_destination
from phraselens.output.formats import as_json
from phraselens.records import StrPath

FORMS = ("npy", "parquet")
Row = Mapping[str, Any]


def write_embeddings(rows: Iterator[Row], path: Path | None, form: str | None, inputs: Sequence[StrPath]) -> None:
    form = form or (path.suffix.lower()[1:] if path else None)
    if form not in FORMS or not path or path.name.endswith(".gz") or str(path) == "-" or path.is_char_device():
        raise UsageError("Embeddings are written to a file. Give -o FILE.npy or -o FILE.parquet.")
    if form == "npy":
        _write_npy(rows, path, inputs)
        return
    from phraselens.output.parquet import EMBEDDING_SHARD, EMBEDDINGS, write_parquet

    with open_destination(path, inputs, form) as out:
        first = next(rows)
        write_parquet(chain([first], rows), EMBEDDING_SHARD if first.keys() & {"place", "shard"} else EMBEDDINGS, out)


def _write_npy(rows: Iterable[Row], path: Path, inputs: Sequence[StrPath]) -> None:
    with ExitStack() as stack:
        matrix = stack.enter_context(open_destination(path, inputs, "npy")).file
        paths = stack.enter_context(open_destination(paths_file(path), inputs))
        places, count, width = None, 0, 0
        start = matrix.write(_header(0, 0))
        for row in rows:
            if row.keys() & {"place", "shard"}:
                places = places or stack.enter_context(open_destination(shard_file(path), inputs))
                places.write_bytes(as_json({name: own for name, own in row.items() if name != "embedding"}) + b"\n")
            if "shard" in row:
                continue
            paths.write_bytes(os.fsencode(row["path"].replace("\n", "\\n").replace("\r", "\\r")) + b"\n")
            if (embedding := row.get("embedding")) is not None:
                width = len(embedding)
                matrix.seek(start + 4 * width * count)  # what is skipped reads as zeros
                matrix.write(np.asarray(embedding, "<f4").tobytes())
            count += 1
        matrix.truncate(start + 4 * width * count)
        matrix.seek(0)
        matrix.write(_header(count, width))


def _header(count: int, width: int) -> bytes:
    """NumPy pads it, so its length is the same for any such shape."""
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f4", "fortran_order": False, "shape": (count, width)})
    return buffer.getvalue()
