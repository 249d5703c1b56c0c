"""What goes into a model and what comes out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

MAX_TOP = 100


class ModelError(Exception):
    """A model cannot run. The message gives the cause and the fix."""


class ModelUsageError(ModelError):
    """The model, device or precision that was asked for does not exist here."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest names, or nothing where none is near."""
    import difflib

    spellings = {own.casefold(): own for own in known}
    near = difflib.get_close_matches(name.casefold(), spellings, n=3, cutoff=0.6)
    return f"Did you mean {' or '.join(spellings[own] for own in near)}?" if near else ""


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
