"""What all neural labelers and embedders share: a key by content, and loading only when needed."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from phraselens_models.catalog.weights import Shelf
from phraselens_models.images import decoding
from phraselens_models.images.preprocessing import Preprocessing
from phraselens_models.runtime import Runtime
from phraselens_models.streams import forked
from phraselens_models.types import Failure, Label, Picture, Undecodable

if TYPE_CHECKING:
    from phraselens_models.backends.network import Blueprint, Network, Row, Runner

log = logging.getLogger("phraselens.models")
INT8_RECIPE = 2  # part of int8 keys: raise it when calibration or quantisation changes


def _int8_variant() -> str:
    from phraselens_models.backends.devices import int8_bits

    return f"{INT8_RECIPE}.{int8_bits()}"


class NeuralModel(ABC):
    """`name` is what the user called it; `origin` is the repository or folder that holds its files."""

    def __init__(self, name: str, origin: str, runtime: Runtime | None, shelf: Shelf | None) -> None:
        self.name, self.origin = name, origin
        self.runtime, self.shelf = runtime or Runtime(), shelf or Shelf()
        self.startup_seconds = 0.0
        if self.runtime.device not in ("auto", "cpu"):
            _ = self.resolved  # a missing device is an error even when everything is stored

    @property
    @abstractmethod
    def files(self) -> list[Path]:
        """Its config and weights."""

    @property
    def packed_files(self) -> list[Path]:
        """The files that carry this model to another machine."""
        return self.files

    @property
    @abstractmethod
    def preprocessing(self) -> Preprocessing: ...

    @abstractmethod
    def identity(self) -> list[object]:
        """Everything besides precision and decoding that can change a result, by content.

        The first three are the weights, the architecture and the preprocessing, which make the body.
        """

    @abstractmethod
    def build(self) -> Network: ...

    def offline_copy(self) -> Self:
        """The same model, which downloads nothing."""
        other = copy.copy(self)
        other.shelf = replace(self.shelf, offline=True)
        return other

    @cached_property
    def fingerprint(self) -> str:
        return _digest([decoding.VERSION, self.runtime.gpu_decode, *self.identity()])

    @property
    def reusable_keys(self) -> list[str]:
        """Keys of stored results that serve this run, best first. Needs no device, and torch only for int8."""
        return [self._key(precision) for precision in self.runtime.reusable_precisions]

    @property
    def key(self) -> str:
        """The key of results computed now."""
        return self._key(self.resolved.precision)

    def _key(self, precision: str) -> str:
        return f"{self.fingerprint}:{precision}" + (f".{_int8_variant()}" if precision == "int8" else "")

    @cached_property
    def resolved(self) -> Runtime:
        from phraselens_models.backends.cluster import resolve_on_cluster
        from phraselens_models.backends.devices import resolve

        return resolve_on_cluster(self.runtime) if self.runtime.ray else resolve(self.runtime)

    @cached_property
    def runner(self) -> Runner:
        from phraselens_models.backends.cluster import ClusterRunner
        from phraselens_models.backends.local import local_runner

        runtime, blueprint = self.resolved, self._blueprint(self.resolved.precision)
        runner = ClusterRunner(blueprint, runtime) if runtime.ray else local_runner(blueprint, runtime)
        log.info("Running %s on %s in %s.", self.name, runtime.device, runtime.precision)
        return runner

    def rows(self, pictures: Iterable[Picture]) -> Iterator[Row | Failure]:
        images, again = forked((picture.data for picture in pictures), 2)
        if (first := next(images, None)) is not None:
            started = time.perf_counter()
            runner = self.runner
            self.startup_seconds += time.perf_counter() - started
            for row, image in zip(runner.run(chain([first], images)), again, strict=False):
                yield row if _is_finite(row) else self._in_full_precision(image)

    def _in_full_precision(self, image: bytes) -> Row | Failure:
        """fp16 overflows on some images."""
        if self.resolved.precision != "fp32" and _is_finite(row := next(self._exact_runner.run([image]))):
            return row
        return Failure(f"{self.name} gives numbers that are not finite for it, even in fp32; check the weights")

    @cached_property
    def _exact_runner(self) -> Runner:
        from phraselens_models.backends.local import local_runner

        return local_runner(self._blueprint("fp32"), Runtime("cpu", "fp32", workers=1))

    def _blueprint(self, precision: str) -> Blueprint:
        from phraselens_models.backends.network import Blueprint

        variant = f".int8.{_int8_variant()}" if precision == "int8" else ""
        return Blueprint(self.build, self.preprocessing, self.fingerprint, _digest(self.identity()[:3]) + variant)


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _is_finite(row: Row) -> bool:
    return isinstance(row, Undecodable) or bool(np.isfinite(row).all())


class NeuralLabeler(NeuralModel):
    """A network whose head gives pairs of class index and confidence, best first."""

    @property
    @abstractmethod
    def classes(self) -> list[Label]:
        """Every label that it can give. Names are unique."""

    def label(self, pictures: Iterable[Picture], top: int = 1) -> Iterator[Label | Undecodable | Failure]:
        for row in self.rows(pictures):
            if isinstance(row, Undecodable | Failure):
                yield row
            else:
                pairs = row[: 2 * top].reshape(-1, 2).tolist()
                best, *others = (Label(*self.classes[int(index)][:2], round(share, 4)) for index, share in pairs)
                yield best._replace(others=tuple(others)) if others else best
