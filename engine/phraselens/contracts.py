"""Every Protocol, and the records that they exchange.

A user's parts follow `Source`, `Labeler`, `Embedder` and `Scorer`. `adapters.py` checks them and turns them into
an `ImageSource` or a `Model`, which is all that the pipeline sees. The records that models exchange are defined
in `phraselens_models`, which stands alone, and are imported through here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from phraselens_models import Failure, Label, Picture, Undecodable
from phraselens_models import Runtime as Runtime

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from phraselens.text import Words

T = TypeVar("T")


class Hits(NamedTuple):
    """A finished search: the SHA-256 of each distinct image, best first.

    `matches` counts what held the phrase, whether or not it gave a usable image; 0 means it was not counted.
    """

    images: Sequence[str] = ()
    matches: int = 0


class Source(Protocol):
    """A source with `is_remote = True` is asked for each span's own text, of at most six words by default."""

    def search(self, phrases: Sequence[str], depth: int) -> Iterable[Hits | Failure]:
        """For each phrase (normalised words joined by spaces), in order, its top `depth` images or all that exist."""

    def read(self, image: str) -> Picture | Failure:
        """An image, by its SHA-256."""


class Location(NamedTuple):
    """`member` names an image inside the file: a tar or ZIM entry at `offset`, or a Parquet `row.column` at that row.

    `version` is the file's size and modification time when it was indexed. `seek_points` is a file that lets a
    compressed archive be entered in the middle.
    """

    path: str
    member: str = ""
    offset: int = 0
    length: int = 0
    version: str = ""
    seek_points: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


@dataclass(frozen=True, slots=True, eq=False)
class ImageRef:
    """Enough to read an image. Without a `locator` it is read by its hash. `origin` is its path or URL.

    It is the key of most of the pipeline's tables, so it compares by identity, which is far quicker than by value.
    """

    sha256: str
    source: str
    locator: Location | None = None
    origin: str = ""
    title: str = ""
    page: str = ""
    licence: str = ""


class Found(NamedTuple):
    """`Hits`, with references in place of hashes. In a search by content, the best passed the bar by `likeness`."""

    images: Sequence[ImageRef] = ()
    matches: int = 0
    likeness: float = 0.0


NOT_FOUND = Found()
Search = Callable[[Sequence[str], int], Iterable[Found | Failure]]
Read = Callable[[ImageRef], Picture | Failure]


class PhraseCounts(Protocol):
    """A body of text that can be counted, whether or not it has pictures."""

    captions: int
    scenes: int  # how many images the captions describe; 0 for a corpus of text

    def count(self, phrases: Sequence[str]) -> list[int]:
        """How many captions hold each phrase."""


@dataclass(frozen=True)
class SourceTraits:
    """What a source can do."""

    name: str
    is_remote: bool = False
    has_pictures: bool = True
    counts: Sequence[PhraseCounts] = ()
    unpruned: int = 0  # up to this many words, a phrase can have hits though a shorter one inside it has none
    origins: Callable[[], Iterable[str]] | None = None  # the path of every image
    version: Callable[[], str] = str  # what else can change its answers


class ImageSource(Protocol):
    traits: SourceTraits

    def start(self) -> Search:
        """The search for one run. What a run learns lives and dies with it, so the source remembers nothing."""

    def open(self, image: ImageRef) -> Picture | Failure: ...

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        """References to those of these images that it has."""

    def offline_copy(self) -> ImageSource:
        """The same source, opening no socket."""
        return self


class Labeler(Protocol):
    def label(self, pictures: Iterable[Picture]) -> Iterable[Label | Undecodable | Failure | None]:
        """One outcome for each picture, in order. None means that the picture has no label."""


class Embedder(Protocol):
    def embed(self, pictures: Iterable[Picture]) -> Iterable[np.ndarray | Undecodable | Failure]:
        """One vector for each picture, in order."""


@dataclass(frozen=True)
class Model(Generic[T]):
    """What a labeler or embedder can do. All that costs weights or a device is a function, to be paid for if used."""

    name: str
    run: Callable[[Iterable[Picture]], Iterable[T | Undecodable | Failure]]
    key: Callable[[], str] | None = None  # what new results are stored under; without one, none is stored
    reusable_keys: Callable[[], Sequence[str]] = tuple  # of the stored results that serve this run, best first
    shares_decoder: bool = False  # so what it cannot decode, no model that shares the decoder can
    preprocessing: Callable[[], Any] | None = None  # so that models which run together decode once
    classes: Callable[[], Sequence[Label]] = tuple
    among: Callable[[Iterable[str]], Model[T]] | None = None  # one that goes by path, given the paths of all images
    is_enough: Callable[[T], bool] | None = None  # whether a stored result says all that this run wants
    startup_seconds: Callable[[], float] = float
    networks: Sequence[Model[Any]] = ()  # those that it is built on, and whose results are stored too
    files: Sequence[Path] = ()  # the user's files that it reads
    digest: Callable[[], str] | None = None  # of the content that shapes its results, for one without a key

    def identity(self) -> object:
        """Equal for models that give the same results, wherever their files lie."""
        if self.key:
            return self.reusable_keys()
        return self.digest() if self.digest else self.name


class TextEncoder(Protocol):
    """`fingerprint` is the SHA-256 of its weights."""

    origin: str
    embeds_phrases: bool

    @property
    def fingerprint(self) -> str: ...

    def word_vectors(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """A table of vectors, and the row in it of each word of these sentences."""

    def phrase_vectors(self, phrases: Sequence[str]) -> Tensor: ...


@dataclass(frozen=True)
class TextModels:
    """`named` is the encoder that the user asked for. Without one, the scorer's own is used."""

    named: str | None
    open: Callable[[str], TextEncoder]
    runtime: Runtime | None = None


class CaptionCounts(NamedTuple):
    """For each span, from the first collection whose captions hold it."""

    matches: Tensor
    npmi: Tensor
    scenes: Tensor  # how many images that collection has


class CorpusCounts(NamedTuple):
    """For each span."""

    matches: Tensor
    npmi: Tensor
    share_extended: Tensor  # of its matches, by a span one word longer; near 1 for a fragment of a term


class TextFeatures(NamedTuple):
    """What the network worked out about each span that it proposed."""

    word_logits: Tensor
    phrase_logits: Tensor
    is_rival: Tensor  # whether sources may move its score
    captions: CaptionCounts | None
    corpus: CorpusCounts | None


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
    """All that is known about the spans of a chunk of sentences. Unless the network proposed them, each has an image.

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
    likeness: Tensor  # [phrases] above 0 where its pictures were found by their content
    labels: Tensor  # [images] equal numbers for equal labels, 0 for none
    noisy: Tensor  # [images]
    embeddings: Tensor | None = None  # [images, dimensions] of unit length
    word_phrase: Tensor | None = None  # [words] the phrase that each word is by itself
    captions: int | None = None  # how many the source has, if it counts them
    text_features: TextFeatures | None = None  # if the network proposed the spans


@dataclass
class Scores:
    """`total` has one score a span. `parts` are shown by `--explain`."""

    total: Tensor
    parts: Mapping[str, Tensor] = field(default_factory=dict)
    paper: Tensor | None = None  # the paper's score, to be shown beside another


class Scorer(Protocol):
    @property
    def needs(self) -> Needs: ...

    def score(self, evidence: Evidence) -> Scores: ...
