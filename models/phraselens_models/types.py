"""What goes into a model and what comes out."""

from dataclasses import dataclass
from typing import NamedTuple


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
    """The model cannot use these bytes. That never changes, so it is stored."""

    reason: str


@dataclass(frozen=True, slots=True)
class Failure:
    """There is no answer this time. It is never stored and never scored."""

    reason: str
