"""Working through long streams: in batches, ahead in other threads, and with a bounded memory."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """The cores that this process may run on, which under Slurm is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def forked(items: Iterable[T], count: int) -> list[Iterator[T]]:
    """Like `itertools.tee`, which lets go of items only 57 at a time: too many, where each is a large photo."""
    source, queues = iter(items), [deque[T]() for _ in range(count)]

    def copy(own: deque[T]) -> Iterator[T]:
        while True:
            for item in () if own else islice(source, 1):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [copy(queue) for queue in queues]


def map_ahead(pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Like `pool.map`, but never more than `ahead` items are in hand."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """For a burst of short-lived objects without cycles, where looking for some takes a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Recent(Generic[T, R]):
    """A cache in two generations, so that memory does not grow with the input."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: dict[T, R] = {}
        self._older: dict[T, R] = {}

    def get(self, keys: Iterable[T], compute: Callable[[list[T]], Iterable[R]]) -> dict[T, R]:
        """`compute` is given the distinct keys that are not known."""
        if len(self._newer) > self._size:
            self._older, self._newer = self._newer, {}
        newer, wanted = self._newer, dict.fromkeys(keys)
        newer.update((key, self._older[key]) for key in wanted.keys() & self._older.keys())
        if unknown := [key for key in wanted if key not in newer]:
            newer.update(zip(unknown, compute(unknown), strict=True))
        return {key: newer[key] for key in wanted}

    def forget(self, keys: Iterable[T]) -> None:
        for key in keys:
            self._newer.pop(key, None)
            self._older.pop(key, None)
