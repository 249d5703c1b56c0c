"""CLIP embeddings of files, folders, or all that a source has."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phraselens.contracts import Embedder, Runtime
from phraselens.defaults import CLIP_MODEL
from phraselens.inference import Inference
from phraselens.jobs.images import Images, images_of
from phraselens.jobs.job import Job
from phraselens.jobs.shards import Shard
from phraselens.output.embeddings import write_embeddings
from phraselens.records import Embedded, StrPath
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable
from phraselens.workspace import Workspace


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
    workspace = Workspace(Store.of(store), runtime, offline, clip_model)
    inference = Inference(workspace.embedder(), EmbeddingTable(workspace.store))
    part = Shard(shard, ["embed", inference.model.identity()]) if shard else None
    images = images_of(paths, source, workspace).part(part)
    return _EmbeddingJob(images, inferences=[inference], inputs=images.inputs, total=images.total, shard=part)


@dataclass
class _EmbeddingJob(Job[Embedded]):
    images: Images

    def _start(self, form: str | None) -> Iterator[Embedded]:
        seen = self.images.through(*self.inferences)
        return (Embedded(str(image.location), image.sha256, *image.outcomes) for image in seen)

    def _format(self, path: Path | None, named: str | None) -> str:
        return named or (path.suffix.lower()[1:] if path else "")

    def _save(self, items: Iterator[Embedded], path: Path | None, form: str) -> None:
        rows: Iterator[dict[str, Any]] = (item.to_dict() for item in items)
        write_embeddings(self.shard.mark(rows) if self.shard else rows, path, form, self.inputs)
