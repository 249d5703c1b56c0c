"""Labelling images for their own sake: files, folders, or all that a source has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from phraselens.contracts import Embedder, Failure, ImageRef, Labeler, Location, Runtime
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import UsageError
from phraselens.jobs.job import Job, Shard
from phraselens.output.formats import write_labelled
from phraselens.pipeline.inference import Inference
from phraselens.records import Labelled, StrPath
from phraselens.sources import files
from phraselens.sources.collection.index_files import caption_tables
from phraselens.sources.collection.search import Collection
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable
from phraselens.workspace import Workspace, open_source
from phraselens_models.streams import batched, map_ahead, usable_cores

_CHUNK, _CLUSTER_CHUNK = 4096, 100_000


class _Images(NamedTuple):
    locations: Iterable[Location]
    total: int
    identify: Callable[[Sequence[Location]], list[files.Identity]]
    inputs: Sequence[StrPath]


def label(
    *paths: StrPath,
    source: str | None = None,
    model: Labeler | str = MODEL,
    embed: bool = False,
    clip_model: Embedder | str = CLIP_MODEL,
    shard: str | None = None,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> Job[Labelled]:
    """The top-1 label of each image in files and folders, or in a source, in order.

    With `embed`, each image's embedding is stored too. `shard` is I/N.
    """
    if bool(paths) == bool(source):
        raise UsageError("Give either images and folders, or --source.")
    store = Store.of(store)
    workspace, images = Workspace(store, runtime, offline, clip_model, encoding), _list_images(paths, source, store)
    labels = Inference(workspace.labeler(model), LabelTable(store), lambda: map(str, images.locations))
    inferences: list[Inference[Any]] = [labels]
    if embed:
        inferences.append(Inference(workspace.embedder(), EmbeddingTable(store)))
    part = Shard(shard, [inference.model.name for inference in inferences]) if shard else None
    locations = part.select(images.locations, container=lambda at: at.path) if part else images.locations

    def labelled() -> Iterator[Labelled]:
        chunks = batched(locations, _CLUSTER_CHUNK if labels.model.on_cluster else _CHUNK)
        with ThreadPoolExecutor(1, thread_name_prefix="hashing") as pool:
            for chunk, identities in map_ahead(pool, lambda chunk: (chunk, images.identify(chunk)), chunks, 2):
                yield from _label_chunk(chunk, identities, store, *inferences)

    total = part.share_of(images.total) if part else images.total
    inputs = [*images.inputs, *labels.model.files, *caption_tables(*store.folders)]
    return Job(labelled(), write_labelled, inferences, inputs, total, part)


def _list_images(paths: Sequence[StrPath], name: str | None, store: Store) -> _Images:
    if name:
        if isinstance(source := open_source(name, store), Collection):
            return _Images(source.images, source.about["images"], source.identify, ())
        paths = [store.image_path(image) for image in sorted(source.images())]
    locations = files.find_images(paths)
    return _Images(locations, len(locations), partial(files.identify, store=store), ["-", *paths])


def _label_chunk(
    chunk: list[Location],
    identities: list[files.Identity],
    store: Store,
    labels: Inference[Any],
    embeddings: Inference[Any] | None = None,
) -> Iterator[Labelled]:
    images = [image for image in identities if isinstance(image, ImageRef)]
    read, readers = partial(files.open_image, store=store), min(8, usable_cores())
    vectors = embeddings.in_order(images, read, readers) if embeddings else ()
    failures = iter([vector if isinstance(vector, Failure) else None for vector in vectors])
    outcomes = labels.in_order(images, read, readers)
    for location, image in zip(chunk, identities, strict=True):
        if isinstance(image, ImageRef):
            outcome = next(outcomes)
            yield Labelled(str(location), image.sha256, next(failures, None) or outcome)
        else:
            yield Labelled(str(location), None, image)
    next(outcomes, None)  # lets it save its last results
