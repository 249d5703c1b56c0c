"""A model behind the store: each image is computed once, and kept as soon as it is done."""

import hashlib
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, Generic, TypeVar

from phraselens.contracts import Failure, ImageRef, Model, Picture, Read, Undecodable
from phraselens.errors import UsageError
from phraselens.store.outcomes import OutcomeTable
from phraselens_models.images import decoding
from phraselens_models.streams import Recent

log = logging.getLogger("phraselens")
T = TypeVar("T")
_SAVE_EVERY_SECONDS = 1.0
_NOT_FINITE = Failure("the model gave a number that is not finite")
_UNKNOWN = object()
_MOST_WAITING, _MOST_AT_ONCE, _REMEMBERED = 256, 4096, 20_000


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
        self._recent = Recent[str, Any](_REMEMBERED)
        self._reused_keys: set[str] = set()

    def get(self, images: Iterable[ImageRef], read: Read) -> dict[ImageRef, T | Undecodable | Failure]:
        names = {image: self.name_of(image) for image in images}
        recent = self._recent.get(names.values(), lambda new: map(self.known(new).get, new, repeat(_UNKNOWN)))
        outcomes = {name: outcome for name, outcome in recent.items() if outcome is not _UNKNOWN}
        missing = (image for image, name in names.items() if name not in outcomes)
        # In this order, the images of one container file stay together.
        new = {names[image]: image for image in sorted(missing, key=attrgetter("origin"))}
        pictures = ((name, read_checked(read, image)) for name, image in new.items())
        self._recent.forget(new)
        outcomes.update(zip(new, self.in_order(pictures), strict=True))
        return {image: outcomes[name] for image, name in names.items()}

    def name_of(self, image: ImageRef) -> str:
        return image.sha256 if self.model.key else image.sha256 + image.origin

    def known(self, names: Sequence[str]) -> dict[str, T | Undecodable | Failure]:
        if not self.model.key or not names:
            return {name: self._memory[name] for name in names if name in self._memory}
        known: dict[str, T | Undecodable | Failure] = {}
        for key in self.model.reusable_keys():
            found = self._table.get(key, names)
            if is_enough := self.model.is_enough:
                found = {name: outcome for name, outcome in found.items() if is_enough(outcome)}
            if found:
                known |= found
                self._reused_keys.add(key)
                names = [name for name in names if name not in found]
        for name, verdict in self._table.undecodable(self._decoder(), names).items():
            # Stores of format 1 have other refusals among the decoder's.
            if not self.model.shares_decoder or decoding.is_own_verdict(verdict):
                known[name] = verdict
        return known

    def in_order(
        self, items: Iterable[tuple[str, Picture | T | Undecodable | Failure]]
    ) -> Iterator[T | Undecodable | Failure]:
        """One outcome an item, each as soon as it is ready. An item is a name, with its picture or its outcome."""
        items, recent = iter(items), OrderedDict[str, list[T | Undecodable | Failure]]()
        for name, item in items:
            if not isinstance(item, Picture):
                yield item
            elif name in recent:
                yield recent[name][0]
            else:
                yield from self._run(chain([(name, item)], items), recent)

    def report_reuse(self) -> None:
        """A run that loaded no model says so, in place of the device and precision."""
        if self._reused_keys and not self.computed:
            precisions = sorted({key.rpartition(":")[2].partition(".")[0] for key in self._reused_keys})
            log.info("All %s came from the store (%s); no device was used.", self._table.name, ", ".join(precisions))

    def _decoder(self) -> int | str:
        """Whose word it is that an image is undecodable."""
        return decoding.VERSION if self.model.shares_decoder else f"{self._table.name} {self.model.reusable_keys()[0]}"

    def _run(
        self,
        items: Iterator[tuple[str, Picture | T | Undecodable | Failure]],
        recent: OrderedDict[str, list[T | Undecodable | Failure]],
    ) -> Iterator[T | Undecodable | Failure]:
        """One run of the model, over as many items as suits. Each has a slot for its outcome, which repeats share."""
        slots: deque[list[T | Undecodable | Failure]] = deque()
        running: deque[tuple[str, list[T | Undecodable | Failure]]] = deque()

        def pictures() -> Iterator[Picture]:
            for count, (name, item) in enumerate(items, 1):
                if not isinstance(item, Picture):
                    slots.append([item])
                elif name in recent:
                    slots.append(recent[name])
                else:
                    slots.append(recent.setdefault(name, []))
                    running.append((name, recent[name]))
                    if len(recent) > _REMEMBERED:
                        recent.popitem(last=False)
                    yield item
                # A model holds its outcomes back until it has a batch, and a user's may take all that it is offered.
                if len(slots) - len(running) > _MOST_WAITING or (
                    count == _MOST_AT_ONCE and not self.model.shares_decoder
                ):
                    return

        source, unsaved, saved_at = pictures(), dict[str, T | Undecodable](), time.monotonic()
        try:
            for outcome in self.model.run(source):
                if not running:
                    raise UsageError(f"The model {self.model.name} gave more results than it was given pictures.")
                name, slot = running.popleft()
                if not isinstance(outcome, Undecodable | Failure):
                    outcome = self._table.as_stored(outcome) if self._table.is_finite(outcome) else _NOT_FINITE
                if not isinstance(outcome, Failure):
                    unsaved[name] = outcome
                slot.append(outcome)
                self.computed += 1
                self.on_computed()
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    self._save(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                while slots and slots[0]:
                    yield slots.popleft()[0]
        finally:
            self._save(unsaved)
        if running or any(source):
            raise UsageError(f"The model {self.model.name} gave fewer results than it was given pictures.")
        yield from (slot[0] for slot in slots)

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
