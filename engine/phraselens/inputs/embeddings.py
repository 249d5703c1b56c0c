"""Reading back a shard of `embed`, as the lines that other shards have."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from phraselens.defaults import WRITTEN_HERE
from phraselens.errors import UsageError, cause_of
from phraselens.inputs.lines import sound_lines

SUFFIXES = (".npy", ".parquet")


def paths_file(matrix: Path) -> Path:
    return matrix.with_suffix(".paths.txt")


def shard_file(matrix: Path) -> Path:
    return matrix.with_suffix(".shard.jsonl")


def read_embedding_shard(path: Path) -> Iterator[dict[str, Any]]:
    try:
        yield from _in_npy(path) if path.suffix.lower() == ".npy" else _in_parquet(path)
    except (OSError, ValueError, LookupError, EOFError) as error:
        raise UsageError(
            f"{path} is not a whole shard of `embed` ({cause_of(error)}). Run that shard again."
        ) from error


def _in_npy(path: Path) -> Iterator[dict[str, Any]]:
    matrix = np.load(path, mmap_mode="r")
    for number, line in enumerate(sound_lines(shard_file(path))):
        fields = json.loads(line.text)
        yield fields if "shard" in fields or "error" in fields else fields | {"embedding": matrix[number]}


def _in_parquet(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(1024):
            embeddings = batch["embedding"].to_numpy(zero_copy_only=False)
            for fields, embedding in zip(batch.drop_columns("embedding").to_pylist(), embeddings, strict=True):
                yield fields | {"embedding": embedding}
        yield json.loads(file.metadata.metadata[WRITTEN_HERE.encode()])
