"""The Scorer protocol, and the evidence that the pipeline gathers for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from torch import Tensor

    from phraselens.sources.statistics import WordStatistics
    from phraselens.text import Words


@dataclass(frozen=True)
class Needs:
    """What a scorer reads. `counts` are given only by sources that have them."""

    images: int = 5
    labels: bool = True
    embeddings: bool = False
    words: bool = False
    counts: bool = False


@dataclass
class Evidence:
    """All that is known about the spans of a chunk of sentences. Only spans with an image are here.

    Phrases and images are numbered within the chunk. Row 0 of `images` is a phrase without hits, and
    image 0 is padding: it has no label, and a zero embedding.
    """

    sentences: Sequence[Words]
    sentence: Tensor  # [spans] which sentence
    first: Tensor  # [spans] the first word, counted through the whole chunk
    length: Tensor  # [spans] in words
    phrase: Tensor  # [spans] which phrase
    phrases: Mapping[str, int]
    images: Tensor  # [phrases, needs.images] best first
    matches: Tensor  # [phrases] how many captions or pages hold it
    labels: Tensor  # [images] equal numbers for equal labels, 0 for none
    noisy: Tensor  # [images]
    embeddings: Tensor | None = None  # [images, dimensions] of unit length
    word_phrase: Tensor | None = None  # [words] the phrase that each word is by itself
    statistics: WordStatistics | None = None
    centre: Tensor | None = None  # the mean embedding of the collection
    embedding_space: str | None = None  # the SHA-256 of the embedder's weights, when it has any


@dataclass
class Scores:
    """`total` has one score a span. `parts` are shown by `--explain`."""

    total: Tensor
    parts: Mapping[str, Tensor] = field(default_factory=dict)


class Scorer(Protocol):
    @property
    def needs(self) -> Needs: ...

    def score(self, evidence: Evidence) -> Scores: ...
