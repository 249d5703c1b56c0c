"""A running job, which can be iterated over or saved."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.jobs.shards import Shard
from phraselens.output.choosing import choose_format
from phraselens.output.destination import Destination, open_destination
from phraselens.output.formats import write_json_lines
from phraselens.records import Embedded, Labelled, Result, StrPath

T = TypeVar("T")
Item = TypeVar("Item", Result, Labelled, Embedded)


@dataclass(kw_only=True)
class Job(Iterator[Item]):
    """Items that are computed as they are asked for: iterate over it, or `save` it."""

    inferences: Sequence[Inference[Any]]
    inputs: Sequence[StrPath]  # the files that `save` must not replace
    total: int | None = None
    shard: Shard | None = None
    _items: Iterator[Item] | None = field(default=None, init=False)

    def __next__(self) -> Item:
        if self._items is None:
            self._items = self._start(None)
        return next(self._items)

    def save(
        self, path: StrPath | None, form: str | None = None, watch: Callable[[Any], Iterator[Item]] = iter
    ) -> None:
        """Write what the command writes.

        Args:
            path: The file, or None for standard output.
            form: What `--format` takes. By default it follows the file's suffix.
            watch: A function that the items pass through on their way, such as `tqdm`.
        """
        path = None if path is None else Path(path)
        form = self._format(path, form)
        if self._items is None:
            self._items = self._start(form)
        self._save(watch(self._items), path, form)
        for inference in self.inferences:
            inference.report_reuse()

    @abstractmethod
    def _start(self, form: str | None) -> Iterator[Item]:
        """`form` is the format that the items are for, if they are to be saved.

        The iterator must not refer to the job, so that a job that is dropped stores its finished work at once.
        """

    @abstractmethod
    def _format(self, path: Path | None, named: str | None) -> str: ...

    @abstractmethod
    def _save(self, items: Iterator[Item], path: Path | None, form: str) -> None: ...


class LinesJob(Job[Item]):
    """A job that writes one file, and whose shards are JSON Lines."""

    formats: ClassVar[Sequence[str]]

    @abstractmethod
    def _write(self, items: Iterator[Item], form: str, destination: Destination) -> None: ...

    def _format(self, path: Path | None, named: str | None) -> str:
        if not self.shard:
            return choose_format(path, named, self.formats)
        for_files = [form for form in self.formats if form != "table"]
        if choose_format(path, named, for_files) != "jsonl":
            raise UsageError("A shard is written as jsonl, which `merge` reads and can write as Parquet.")
        return "jsonl"

    def _save(self, items: Iterator[Item], path: Path | None, form: str) -> None:
        with open_destination(path, self.inputs, form) as destination:
            if self.shard:
                write_json_lines(self.shard.mark(item.to_dict() for item in items), destination)
            else:
                self._write(items, form, destination)


def counted(items: Iterable[T], progress: Callable[[], object]) -> list[T]:
    listed = []
    for item in items:
        listed.append(item)
        progress()
    return listed
