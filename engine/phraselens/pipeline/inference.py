"""A model behind the store: each image is computed once, and kept as soon as it is done."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Generic, TypeVar

from phraselens.contracts import Failure, ImageRef, Model, Picture, Read, Undecodable
from phraselens.errors import UsageError
from phraselens.store.outcomes import OutcomeTable
from phraselens_models.images import decoding
from phraselens_models.streams import batched, map_ahead

log = logging.getLogger("phraselens")
T = TypeVar("T")
_SAVE_EVERY_SECONDS = 1.0
_NOT_FINITE = Failure("the model gave a number that is not finite")


class Inference(Generic[T]):
    """A model with a key has its results stored by hash.

    One without may go by an image's path, as Watson's replies do. So only this object remembers its results, and
    equal bytes from another `origin` are another image. `origins` gives such a model the paths of all the images.
    """

    def __init__(
        self, model: Model[T], table: OutcomeTable[T], origins: Callable[[], Iterable[str]] | None = None
    ) -> None:
        self.model = model.among(origins()) if model.among and origins else model
        self.computed = 0
        self.on_computed: Callable[[], object] = lambda: None
        self._table = table
        self._memory: dict[str, T | Undecodable] = {}
        self._reused_keys: set[str] = set()

    def get(self, images: Iterable[ImageRef], read: Read) -> dict[ImageRef, T | Undecodable | Failure]:
        ordered = sorted(images, key=attrgetter("origin"))  # keeps the images of one container file together
        return dict(zip(ordered, self.in_order(ordered, read), strict=True))

    def in_order(self, images: Sequence[ImageRef], read: Read, readers: int = 0) -> Iterator[T | Undecodable | Failure]:
        """One outcome an image, each as soon as it is ready. `readers` threads call `read`."""
        names = [image.sha256 if self.model.key else image.sha256 + image.origin for image in images]
        outcomes = self._known(names)
        new = {name: image for name, image in zip(names, images, strict=True) if name not in outcomes}
        fresh = self._compute(new, read, readers) if new else iter(())
        for name in names:
            while name not in outcomes:
                outcomes.update([next(fresh)])
            yield outcomes[name]
        deque(fresh, maxlen=0)

    def report_reuse(self) -> None:
        """A run that loaded no model says so, in place of the device and precision."""
        if self._reused_keys and not self.computed:
            precisions = sorted({key.rpartition(":")[2].partition(".")[0] for key in self._reused_keys})
            log.info("All %s came from the store (%s); no device was used.", self._table.name, ", ".join(precisions))

    def _known(self, names: Sequence[str]) -> dict[str, T | Undecodable | Failure]:
        if not self.model.key or not names:
            return {name: self._memory[name] for name in names if name in self._memory}
        known: dict[str, T | Undecodable | Failure] = {}
        for key in self.model.reusable_keys():
            if found := self._table.get(key, names):
                known |= found
                self._reused_keys.add(key)
                names = [name for name in names if name not in found]
        for name, verdict in self._table.undecodable(self._decoder(), names).items():
            # Stores of format 1 have other refusals among the decoder's.
            if not self.model.shares_decoder or decoding.is_own_verdict(verdict):
                known[name] = verdict
        return known

    def _decoder(self) -> int | str:
        """Whose word it is that an image is undecodable."""
        return decoding.VERSION if self.model.shares_decoder else f"{self._table.name} {self.model.reusable_keys()[0]}"

    def _compute(
        self, images: dict[str, ImageRef], read: Read, readers: int
    ) -> Iterator[tuple[str, T | Undecodable | Failure]]:
        waiting: deque[str] = deque()
        unread: list[tuple[str, Failure]] = []

        def pictures() -> Iterator[Picture]:
            for name, picture in zip(images, _read_all(images.values(), read, readers), strict=True):
                if isinstance(picture, Failure):
                    unread.append((name, picture))
                else:
                    waiting.append(name)
                    yield picture

        source, unsaved, saved_at = pictures(), dict[str, T | Undecodable](), time.monotonic()
        try:
            for outcome in self.model.run(source):
                if not waiting:
                    raise UsageError(f"The model {self.model.name} gave more results than it was given pictures.")
                name = waiting.popleft()
                if not isinstance(outcome, Undecodable | Failure):
                    outcome = self._table.as_stored(outcome) if self._table.is_finite(outcome) else _NOT_FINITE
                if not isinstance(outcome, Failure):
                    unsaved[name] = outcome
                self.computed += 1
                self.on_computed()
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    self._save(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                yield name, outcome
        finally:
            self._save(unsaved)
        if waiting or any(source):
            raise UsageError(f"The model {self.model.name} gave fewer results than it was given pictures.")
        yield from unread

    def _save(self, outcomes: dict[str, T | Undecodable]) -> None:
        if not self.model.key:
            self._memory |= outcomes
        elif outcomes:
            self._table.put(self.model.key(), self._decoder(), outcomes)


def read_checked(read: Read, image: ImageRef) -> Picture | Failure:
    """Nothing may be stored under a hash unless it came from those very bytes."""
    picture = read(image)
    if isinstance(picture, Picture) and hashlib.sha256(picture.data).hexdigest() != image.sha256:
        return Failure(
            f"{picture.origin or image.sha256} is no longer the image that was found; index or fetch it again"
        )
    return picture


def _read_all(images: Iterable[ImageRef], read: Read, readers: int) -> Iterator[Picture | Failure]:
    if not readers:
        yield from (read_checked(read, image) for image in images)
        return
    with ThreadPoolExecutor(readers, thread_name_prefix="reading") as pool:
        for batch in map_ahead(pool, lambda part: [*_read_all(part, read, 0)], batched(images, 8), 2 * readers):
            yield from batch
