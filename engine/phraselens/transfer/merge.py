"""Joining the outputs and stores of shards.

A shard's lines carry their `place` in the whole job. Its last line says which shard of which job it was,
which also shows that it is whole.
"""

import heapq
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from phraselens.errors import UsageError
from phraselens.inputs.embeddings import SUFFIXES, read_embedding_shard
from phraselens.inputs.lines import input_error, read_lines
from phraselens.inputs.tables import Row, json_rows
from phraselens.store import Store, StrPath
from phraselens.store.database import FILENAME
from phraselens.transfer.joining import join_store


def merge(
    outputs: Sequence[StrPath], *, from_stores: Sequence[StrPath] = (), store: Store | StrPath | None = None
) -> Iterator[dict[str, Any]]:
    """Check the shards, add their stores to `store`, and return their lines in the order of the input."""
    paths = [Path(output) for output in outputs]
    if paths:
        _check_shards(paths)
    if folders := [folder for given in from_stores for folder in _stores_at(Path(given))]:
        store = Store.of(store)
        for folder in folders:
            with Store(folder) as other:
                if not other.path.samefile(store.path):
                    join_store(other, store)
    lines = heapq.merge(
        *((line for line in _lines(path) if "place" in line) for path in paths), key=itemgetter("place")
    )
    return ({name: value for name, value in line.items() if name != "place"} for line in lines)


def _stores_at(folder: Path) -> list[Path]:
    """The store in a folder, or else those in its subfolders."""
    if not (files := sorted(folder.glob(FILENAME)) or sorted(folder.glob(f"*/{FILENAME}"))):
        raise UsageError(f"There is no store at {folder}. Give a shard's --store, or the folder that holds those.")
    return [file.parent for file in files]


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    is_embeddings = path.suffix.lower() in SUFFIXES
    numbered = (Row(number, fields) for number, fields in enumerate(read_embedding_shard(path), 1))
    for number, fields, problem in numbered if is_embeddings else json_rows(read_lines(path), keep_names=True):
        if problem or not isinstance(fields.get("place", fields.get("shard")), int):
            raise input_error(path, number, f"{problem or 'not a line of a --shard run'}. Run that shard again")
        yield fields


def _check_shards(paths: list[Path]) -> None:
    ends: dict[int, tuple[Path, dict[str, Any]]] = {}
    count = place_sum = 0
    for path in paths:
        end: dict[str, Any] = {}
        for end in _lines(path):
            count, place_sum = count + ("place" in end), place_sum + end.get("place", 0)
        if not {"shard", "of", "job", "total"} <= end.keys():
            raise UsageError(f"{path} is cut short: it lacks a shard's last line. Run that shard again.")
        first_path, first = next(iter(ends.values()), (path, end))
        if (end["of"], end["job"]) != (first["of"], first["job"]):
            raise UsageError(
                f"{first_path} and {path} are from different jobs: their input, options or N differ. Redo one."
            )
        if end["shard"] in ends:
            raise UsageError(f"Shard {end['shard']} is given twice: {ends[end['shard']][0]} and {path}. Leave one out.")
        ends[end["shard"]] = (path, end)
    if len(ends) != end["of"]:
        missing = [str(index) for index in range(min(end["of"], len(ends) + 20)) if index not in ends]
        raise UsageError(
            f"Of {end['of']} shards, these are missing: {', '.join(missing)}. Run them, and give every output."
        )
    if count != end["total"] or place_sum != count * (count - 1) // 2:
        raise UsageError(
            f"The shards hold {count} lines that are not the job's {end['total']}; one was edited. Run it again."
        )
