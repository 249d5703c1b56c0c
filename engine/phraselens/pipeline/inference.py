"""A model behind the store: each image is computed once, and kept as soon as it is done."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import numpy as np

from phraselens.errors import PhraselensError
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable, OutcomeTable
from phraselens_models import Embedder, Failure, Label, Labeler, Picture, Undecodable
from phraselens_models.streams import batched, map_ahead

log = logging.getLogger("phraselens")
T = TypeVar("T")
Read = Callable[[str], Picture | Failure]
_SAVE_EVERY_SECONDS = 1.0


class Inference(Generic[T]):
    """A model with a `key` has its results stored under it; one without is remembered only by this object."""

    def __init__(self, model: Any, run: Callable[[Iterable[Picture]], Iterable[Any]], table: OutcomeTable[T]) -> None:
        self.model, self._run, self._table = model, run, table
        self.is_stored = hasattr(type(model), "key") or "key" in getattr(model, "__dict__", ())
        self._memory: dict[str, T | Undecodable | Failure] = {}
        self.computed = 0
        self.reused_keys: set[str] = set()
        self.on_computed: Callable[[], object] = lambda: None

    def get(self, images: Sequence[str], read: Read) -> dict[str, T | Undecodable | Failure]:
        outcomes = self._known(images)
        outcomes.update(self._compute([image for image in images if image not in outcomes], read, readers=0))
        return outcomes

    def in_order(self, images: Sequence[str], read: Read, readers: int = 0) -> Iterator[T | Undecodable | Failure]:
        """One outcome an image, each as soon as it is ready. `readers` threads call `read`."""
        outcomes = self._known(images)
        fresh = self._compute([image for image in images if image not in outcomes], read, readers)
        for image in images:
            while image not in outcomes:
                outcomes.update([next(fresh)])
            yield outcomes[image]
        deque(fresh, maxlen=0)

    def _known(self, images: Sequence[str]) -> dict[str, T | Undecodable | Failure]:
        if not self.is_stored or not images:
            return {image: self._memory[image] for image in images if image in self._memory}
        known: dict[str, T | Undecodable | Failure] = {}
        for key in getattr(self.model, "reusable_keys", None) or [self.model.key]:
            if found := self._table.get(key, images):
                known |= found
                self.reused_keys.add(key)
                images = [image for image in images if image not in found]
        return known | self._table.undecodable(images)

    def _compute(self, images: list[str], read: Read, readers: int) -> Iterator[tuple[str, T | Undecodable | Failure]]:
        if not images:
            return
        waiting: deque[str] = deque()
        unread: list[tuple[str, Failure]] = []

        def pictures() -> Iterator[Picture]:
            for image, picture in _read_all(dict.fromkeys(images), read, readers):
                if isinstance(picture, Failure):
                    unread.append((image, picture))
                else:
                    waiting.append(image)
                    yield picture

        source, unsaved, saved_at = pictures(), {}, time.monotonic()
        try:
            for outcome in self._run(source):
                if not waiting:
                    raise PhraselensError("The model gave more results than it was given pictures.")
                image = waiting.popleft()
                if not isinstance(outcome, Undecodable | Failure):
                    outcome = self._table.as_stored(outcome)
                unsaved[image] = outcome
                self.computed += 1
                self.on_computed()
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    self._save(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                yield image, outcome
        finally:
            self._save(unsaved)
        if waiting or any(source):
            raise PhraselensError("The model gave fewer results than it was given pictures.")
        yield from unread

    def _save(self, outcomes: dict[str, T | Undecodable | Failure]) -> None:
        if not self.is_stored:
            self._memory |= outcomes
        elif outcomes:
            final = {image: outcome for image, outcome in outcomes.items() if not isinstance(outcome, Failure)}
            self._table.put(self.model.key, final)

    def report_reuse(self) -> None:
        """A run that loaded no model says so, in place of the device and precision."""
        if self.reused_keys and not self.computed:
            precisions = sorted({key.rpartition(":")[2].partition(".")[0] for key in self.reused_keys})
            log.info("All %s came from the store (%s); no device was used.", self._table.name, ", ".join(precisions))


def label_inference(labeler: Labeler, store: Store) -> Inference[Label | None]:
    return Inference(labeler, labeler.label, LabelTable(store))


def embedding_inference(embedder: Embedder, store: Store) -> Inference[np.ndarray]:
    return Inference(embedder, embedder.embed, EmbeddingTable(store))


def read_checked(read: Read, image: str) -> Picture | Failure:
    """Nothing may be stored under a hash unless it came from those very bytes."""
    picture = read(image)
    if isinstance(picture, Picture) and hashlib.sha256(picture.data).hexdigest() != image:
        return Failure(f"{picture.origin or image} is no longer the image that was found; index or fetch it again")
    return picture


def _read_all(images: Iterable[str], read: Read, readers: int) -> Iterator[tuple[str, Picture | Failure]]:
    def read_batch(batch: list[str]) -> list[tuple[str, Picture | Failure]]:
        return [(image, read_checked(read, image)) for image in batch]

    if not readers:
        yield from ((image, read_checked(read, image)) for image in images)
        return
    with ThreadPoolExecutor(readers, thread_name_prefix="reading") as pool:
        for batch in map_ahead(pool, read_batch, batched(images, 8), 2 * readers):
            yield from batch
