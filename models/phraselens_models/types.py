"""What goes into a model and what comes out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np


class ModelError(Exception):
    """A model cannot run. The message gives the cause and the fix."""


class ModelUsageError(ModelError):
    """The model, device or precision that was asked for does not exist here."""


class Picture(NamedTuple):
    """An encoded image, and the path or URL that it came from."""

    data: bytes
    origin: str = ""


class Label(NamedTuple):
    """An image's top-1 label. `tied` lists other classes with the same confidence."""

    name: str
    id: str | None = None
    confidence: float = 1.0
    tied: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Undecodable:
    """These bytes are not a usable image. That never changes, so it is stored."""

    reason: str


@dataclass(frozen=True, slots=True)
class Failure:
    """There is no answer this time. It is never stored and never scored."""

    reason: str


class Labeler(Protocol):
    def label(self, pictures: Iterable[Picture]) -> Iterable[Label | Undecodable | Failure | None]:
        """One outcome for each picture, in order. None means that the picture has no label."""
        ...


class Embedder(Protocol):
    def embed(self, pictures: Iterable[Picture]) -> Iterable[np.ndarray | Undecodable]:
        """One vector for each picture, in order."""
        ...
