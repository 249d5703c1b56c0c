"""CLIP embeddings of files, folders, or all that a source has."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phraselens.contracts import Embedder, Runtime
from phraselens.defaults import CLIP_MODEL
from phraselens.inference import Inference
from phraselens.jobs.images import images_of
from phraselens.jobs.job import Job, Shard
from phraselens.output.embeddings import write_embeddings
from phraselens.records import Embedded, StrPath
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable
from phraselens.workspace import Workspace

log = logging.getLogger("phraselens")


def embed(
    *paths: StrPath,
    source: str | None = None,
    clip_model: Embedder | str = CLIP_MODEL,
    shard: str | None = None,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
) -> Job[Embedded]:
    """An embedding of unit length for each image, in order. The job saves to `.npy` or `.parquet`. `shard` is I/N."""
    store = Store.of(store)
    inference = Inference(Workspace(store, runtime, offline, clip_model).embedder(), EmbeddingTable(store))
    part = Shard(shard, ["embed", inference.model.name]) if shard else None
    images = images_of(paths, source, store).part(part)
    embedded = (Embedded(str(image.location), image.sha256, *image.outcomes) for image in images.through(inference))
    return _EmbeddingJob(embedded, None, [inference], images.inputs, images.total, part)


@dataclass(frozen=True)
class _EmbeddingJob(Job[Embedded]):
    def _write(self, items: Iterator[Embedded], path: Path | None, form: str | None) -> None:
        rows: Iterator[dict[str, Any]] = (item.to_dict() for item in items)
        write_embeddings(self.shard.mark(rows) if self.shard else rows, path, form, self.inputs)
