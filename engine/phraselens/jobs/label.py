"""Labelling images for their own sake: files, folders, or all that a source has."""

from functools import partial
from typing import Any

from phraselens.contracts import Embedder, Failure, Label, Labeler, Runtime
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.jobs.images import Seen, images_of
from phraselens.jobs.job import Job, Shard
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
    store = Store.of(store)
    workspace, images = Workspace(store, runtime, offline, clip_model, encoding), images_of(paths, source, store)
    labels = Inference(workspace.labeler(model, top, held_out), LabelTable(store), lambda: map(str, images.locations))
    inferences: list[Inference[Any]] = [labels]
    if embed:
        inferences.append(Inference(workspace.embedder(), EmbeddingTable(store)))
    part = Shard(shard, [top, *(inference.model.name for inference in inferences)]) if shard else None
    own = images.part(part)
    labelled = (_labelled(image, top) for image in own.through(*inferences))
    write = partial(write_labelled, top=top)
    return Job(labelled, write, inferences, [*images.inputs, *labels.model.files], own.total, part)


def _labelled(image: Seen, top: int) -> Labelled:
    outcome = next((own for own in image.outcomes if isinstance(own, Failure)), image.outcomes[0])
    if isinstance(outcome, Label) and len(outcome.others) >= top:
        outcome = outcome._replace(others=outcome.others[: top - 1])
    return Labelled(str(image.location), image.sha256, outcome, top > 1)
