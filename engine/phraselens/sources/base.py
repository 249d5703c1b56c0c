"""The Source protocol, and the abilities that only some sources have."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from phraselens_models import Failure, Picture

if TYPE_CHECKING:
    from phraselens.sources.statistics import WordStatistics

WEB_SOURCES = ("bing", "commons", "searxng", "google")
SAMPLE = "sample"


class Hits(NamedTuple):
    """A finished search: the SHA-256 of each distinct image, best first.

    `matches` counts what held the phrase, whether or not it gave a usable image; 0 means it was not counted.
    """

    images: Sequence[str] = ()
    matches: int = 0


NO_HITS = Hits()


class Source(Protocol):
    """A source with `is_remote = True` is asked for each span's own text, of at most six words by default."""

    def search(self, phrases: Sequence[str], depth: int) -> Iterable[Hits | Failure]:
        """For each phrase (normalised words joined by spaces), in order, its top `depth` images or all that exist."""
        ...

    def read(self, image: str) -> Picture | Failure:
        """An image that `search` has named."""
        ...


@runtime_checkable
class CountingSource(Protocol):
    """A source that knows its whole collection, and whose `Hits.matches` count captions."""

    @property
    def statistics(self) -> WordStatistics: ...

    def sample(self) -> list[str | Failure]:
        """A fixed, seeded sample of its images."""
        ...


def is_remote(source: Source) -> bool:
    return getattr(source, "is_remote", False)
