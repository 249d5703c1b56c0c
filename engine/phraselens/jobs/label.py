"""Labelling images for their own sake: files, folders, or all that a source has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from phraselens.contracts import Embedder, Failure, Label, Labeler, Model, Runtime
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.jobs.images import Images, Seen, images_of
from phraselens.jobs.job import Job, LinesJob
from phraselens.jobs.shards import Shard
from phraselens.output.destination import Destination
from phraselens.output.formats import write_labelled
from phraselens.records import Labelled, StrPath
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable
from phraselens.workspace import Workspace
from phraselens_models.types import MAX_TOP


def label(
    *paths: StrPath,
    source: str | None = None,
    model: Labeler | str = MODEL,
    top: int = 1,
    embed: bool = False,
    held_out: bool = False,
    clip_model: Embedder | str = CLIP_MODEL,
    shard: str | None = None,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> Job[Labelled]:
    """The `top` best labels of each image in files and folders, or in a source, in order.

    With `embed`, each image's embedding is stored too. With `held_out`, a `watson-like:` model does not look at an
    image's own reply. `shard` is I/N.
    """
    if not 1 <= top <= MAX_TOP:
        raise UsageError(f"--top takes a number of classes from 1 to {MAX_TOP}.")
    workspace = Workspace(Store.of(store), runtime, offline, clip_model, encoding)
    images = images_of(paths, source, workspace)
    return label_images(images, workspace.labeler(model, top, held_out), workspace, top, embed, shard)


def label_images(
    images: Images,
    labeler: Model[Label | None],
    workspace: Workspace,
    top: int = 1,
    embed: bool = False,
    shard: str | None = None,
) -> Job[Labelled]:
    labels = Inference(labeler, LabelTable(workspace.store), lambda: map(str, images.locations))
    inferences: list[Inference[Any]] = [labels]
    if embed:
        inferences.append(Inference(workspace.embedder(), EmbeddingTable(workspace.store)))
    part = Shard(shard, [top, *(inference.model.identity() for inference in inferences)]) if shard else None
    share = images.part(part)
    inputs = [*images.inputs, *labels.model.files]
    return _LabellingJob(share, top, inferences=inferences, inputs=inputs, total=share.total, shard=part)


@dataclass
class _LabellingJob(LinesJob[Labelled]):
    formats = ("jsonl", "table", "csv", "parquet", "watson", "json")

    images: Images
    top: int

    def _start(self, form: str | None) -> Iterator[Labelled]:
        return map(partial(_labelled, top=self.top), self.images.through(*self.inferences))

    def _write(self, items: Iterator[Labelled], form: str, destination: Destination) -> None:
        write_labelled(items, form, destination, self.top)


def _labelled(image: Seen, top: int) -> Labelled:
    outcome = next((own for own in image.outcomes if isinstance(own, Failure)), image.outcomes[0])
    if isinstance(outcome, Label) and len(outcome.others) >= top:
        outcome = outcome._replace(others=outcome.others[: top - 1])
    return Labelled(str(image.location), image.sha256, outcome, top > 1)
