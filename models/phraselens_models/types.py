"""What goes into a model and what comes out."""

from dataclasses import dataclass
from typing import NamedTuple

MAX_TOP = 100


class Picture(NamedTuple):
    """An encoded image, and the path or URL that it came from."""

    data: bytes
    origin: str = ""


class Label(NamedTuple):
    """An image's top-1 label. `tied` lists other classes with the same confidence, and `others` the next best."""

    name: str
    id: str | None = None
    confidence: float = 1.0
    tied: tuple[str, ...] = ()
    others: tuple["Label", ...] = ()


@dataclass(frozen=True, slots=True)
class Undecodable:
    """The model cannot use these bytes. That never changes, so it is stored."""

    reason: str


@dataclass(frozen=True, slots=True)
class Failure:
    """There is no answer this time. It is never stored and never scored."""

    reason: str
