"""One part of a job that is split among several runs."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from phraselens.errors import UsageError

T = TypeVar("T")


class Shard:
    """`spec` is I/N. `job` is whatever, besides the input, must be the same in all the shards."""

    def __init__(self, spec: str, job: object = None) -> None:
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", spec)
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError("--shard takes I/N with I from 0 to N-1, such as 0/4.")
        self.index, self.count = int(found[1]), int(found[2])
        self._job = hashlib.sha256(json.dumps(job, sort_keys=True, default=str).encode())
        self._places: deque[int] = deque()
        self._total = 0

    def select(
        self,
        items: Iterable[T],
        container: Callable[[T], object] | None = None,
        name: Callable[[T], object] | None = None,
    ) -> Iterator[T]:
        """This shard's items, which go by `name` in the job's hash. Neighbours in one `container` stay together."""
        group, previous = -1, object()
        for place, item in enumerate(items):
            self._job.update(ascii(name(item) if name else item).encode())
            self._total = place + 1
            if (current := container(item) if container else place) != previous:
                group, previous = group + 1, current
            if group % self.count == self.index:
                self._places.append(place)
                yield item

    def share_of(self, total: int | None) -> int | None:
        return total and -(-total // self.count)

    def mark(self, lines: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """The output for the selected items, one line each, as `merge` reads it."""
        for line in lines:
            yield line | {"place": self._places.popleft()}
        yield {"shard": self.index, "of": self.count, "job": self._job.hexdigest(), "total": self._total}
