"""A running job, which may be one shard of a larger one."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.output.destination import Destination, open_destination
from phraselens.output.formats import write_json_lines
from phraselens.records import Embedded, Labelled, Result, StrPath

T = TypeVar("T")
Item = TypeVar("Item", Result, Labelled, Embedded)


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


@dataclass(frozen=True)
class Job(Iterator[Item]):
    """Items that are computed as they are asked for: iterate over it, or `save` it."""

    items: Iterator[Item]
    write: Callable[[Iterable[Item], str, Destination], None] | None
    inferences: Sequence[Inference[Any]]
    inputs: Sequence[StrPath]
    total: int | None = None
    shard: Shard | None = None

    def __next__(self) -> Item:
        return next(self.items)

    def save(
        self, path: StrPath | None, form: str | None = None, watch: Callable[[Any], Iterator[Item]] = iter
    ) -> None:
        """Write what the command writes, to standard output if `path` is None. The items pass through `watch`.

        Without a `form`, it is JSON Lines, unless the name ends in `.parquet` or `.npy`.
        """
        self._write(watch(self.items), None if path is None else Path(path), form)
        for inference in self.inferences:
            inference.report_reuse()

    def _write(self, items: Iterator[Item], path: Path | None, form: str | None) -> None:
        form = form or ("parquet" if path and path.suffix.lower() == ".parquet" else "jsonl")
        if self.shard and form != "jsonl":
            raise UsageError("A shard is written as jsonl, which `merge` reads and can write as Parquet.")
        with open_destination(path, self.inputs, form) as destination:
            if self.shard:
                write_json_lines(self.shard.mark(item.to_dict() for item in items), destination)
            elif self.write:
                self.write(items, form, destination)


def counted(items: Iterable[T], progress: Callable[[], object]) -> list[T]:
    listed = []
    for item in items:
        listed.append(item)
        progress()
    return listed
