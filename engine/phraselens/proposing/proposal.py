"""What every proposer is given, and the record that it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phraselens.chunks import Chunk, SpanLengths, Spans
from phraselens.contracts import PhraseCounts, TextFeatures, TextModels


class ProposerSettings(NamedTuple):
    lengths: SpanLengths
    exhaustive: bool
    counts: Sequence[PhraseCounts]
    text_models: TextModels


class SpansByLength(NamedTuple):
    """Spans that are too many to list at once. Retrieval takes them shortest first, and keeps those with hits."""

    starting_at: Callable[[np.ndarray, int], Spans]  # given first words and a length
    longest: int
    exhaustive: bool


@dataclass(frozen=True)
class Proposal:
    """The spans of a chunk that could be things. The other fields have an entry for each span."""

    spans: Spans | SpansByLength
    features: TextFeatures | None = None  # from the network
    proper: Sequence[bool] = ()  # from the network too, unless it runs on a downloaded encoder
    kinds: Sequence[str] = ()
    terms: Sequence[str] = ()  # from a term list
    precedence: np.ndarray | None = None  # between equal scores the lower wins; by default it is the length

    @property
    def needs_pictures(self) -> bool:
        """Whether a span without pictures is dropped."""
        return isinstance(self.spans, SpansByLength)


Proposer = Callable[[Chunk], Proposal]
