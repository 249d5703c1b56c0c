"""Labelling or embedding images for their own sake: files, folders, or a whole collection."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from phraselens.defaults import MODEL
from phraselens.errors import UsageError
from phraselens.models import open_labeler
from phraselens.pipeline.inference import Inference, embedding_inference, label_inference
from phraselens.sources import image_files
from phraselens.sources.collection import Collection
from phraselens.sources.image_files import Identity, Location
from phraselens.store.folder import Store, StrPath
from phraselens_models import Embedder, Failure, Label, Labeler, Picture, Runtime, Undecodable
from phraselens_models.streams import batched, map_ahead, usable_cores

_CHUNK, _CLUSTER_CHUNK = 4096, 100_000


@dataclass(frozen=True, slots=True)
class Labelled:
    """`outcome` is None for an image that the labeler has no label for."""

    path: str
    sha256: str | None
    outcome: Label | Undecodable | Failure | None

    @property
    def label(self) -> Label | None:
        return self.outcome if isinstance(self.outcome, Label) else None

    @property
    def error(self) -> str | None:
        return self.outcome.reason if isinstance(self.outcome, Undecodable | Failure) else None

    def to_dict(self) -> dict[str, Any]:
        if self.error:
            return {"path": self.path, "error": self.error}
        name, class_id, confidence = self.label[:3] if self.label else (None, None, None)
        return {"path": self.path, "sha256": self.sha256, "label": name, "label_id": class_id, "confidence": confidence}


def find_images(paths: Iterable[StrPath]) -> list[Location]:
    """The files named, and the images below the folders named."""
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        files = filter(image_files.is_image_name, image_files.walk(str(path))) if path.is_dir() else [str(path)]
        found += [Location(file) for file in files]
    if not found:
        raise UsageError("Found no image there. In folders, only files with an image's suffix count.")
    return found


class Labelling:
    """Labels images through the store and, with an `embedder`, stores their embeddings too."""

    def __init__(self, labeler: Labeler, store: Store, embedder: Embedder | None = None) -> None:
        self.store, self.labeler = store, labeler
        self.labels = label_inference(labeler, store)
        self.embeddings = embedding_inference(embedder, store) if embedder else None

    def run(self, locations: Iterable[Location], collection: Collection | None = None) -> Iterator[Labelled]:
        """Results in order. Locations that belong to a collection need it beside them."""

        def identified(chunk: list[Location]) -> tuple[list[Location], list[Identity]]:
            return chunk, collection.identify(chunk) if collection else image_files.identify(chunk, self.store)

        read = collection.read_at if collection else image_files.read
        on_cluster = getattr(getattr(self.labeler, "runtime", None), "ray", None)
        chunks = batched(locations, _CLUSTER_CHUNK if on_cluster else _CHUNK)
        with ThreadPoolExecutor(1, thread_name_prefix="hashing") as pool:
            for chunk, identities in map_ahead(pool, identified, chunks, 2):
                yield from self._label_chunk(chunk, identities, read)

    def _label_chunk(
        self, chunk: list[Location], identities: list[Identity], read: Callable[[Location], Picture | Failure]
    ) -> Iterator[Labelled]:
        readable = [(sha, at) for sha, at in zip(identities, chunk, strict=True) if isinstance(sha, str)]
        locations = dict(readable)

        def outcomes_of(inference: Inference[Any]) -> Iterator[Any]:
            images = [sha for sha, _ in readable]
            return inference.in_order(images, lambda sha: read(locations[sha]), min(8, usable_cores()))

        embedded = (
            [e if isinstance(e, Failure) else None for e in outcomes_of(self.embeddings)] if self.embeddings else None
        )
        failures = iter(embedded) if embedded is not None else repeat(None)
        outcomes = self._by_path(readable, read) if hasattr(self.labeler, "expect") else outcomes_of(self.labels)
        for location, identity in zip(chunk, identities, strict=True):
            if isinstance(identity, str):
                outcome = next(outcomes)
                yield Labelled(str(location), identity, next(failures) or outcome)
            else:
                yield Labelled(str(location), None, identity)
        next(outcomes, None)  # lets it save its last results

    def _by_path(
        self, images: Sequence[tuple[str, Location]], read: Callable[[Location], Picture | Failure]
    ) -> Iterator[Any]:
        """For a labeler that goes by paths, to which equal bytes are not the same image."""
        for _, location in images:
            picture = read(location)
            yield from [picture] if isinstance(picture, Failure) else self.labeler.label([picture])


def label(
    *paths: StrPath,
    model: Labeler | str = MODEL,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
) -> Iterator[Labelled]:
    """The top-1 label of each image in files and folders, in order."""
    locations, store = find_images(paths), Store.of(store)
    labeler = open_labeler(model, store, runtime=runtime, offline=offline) if isinstance(model, str) else model
    if hasattr(labeler, "expect"):
        labeler.expect(map(str, locations))
    return Labelling(labeler, store).run(locations)
