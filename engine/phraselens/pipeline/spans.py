"""Step 1: sentences in chunks, and the user's rules for their spans."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from phraselens.chunks import MAX_CHARACTERS, SpanLengths
from phraselens.errors import UsageError
from phraselens.records import Sentence
from phraselens.scoring.registry import Defaults

WEB_MAX_WORDS = 6
_LOCAL_CHUNK, _WEB_CHUNK, _FIRST_CHUNK = 2048, 128, 64  # sentences
_CHARACTERS_A_SENTENCE = 100  # longer sentences make a chunk end early


@dataclass(frozen=True)
class SpanRules:
    """Which runs of words may be answers. None stands for the scorer's default.

    That is 1 to 8 words for `fused`. For the others it is 2 or more, and on the web at most 6.
    With `exhaustive`, a span is searched even if it holds a phrase that has no hits.
    """

    min_words: int | None = None
    max_words: int | None = None
    exhaustive: bool = False

    def __post_init__(self) -> None:
        self.lengths(Defaults(min_words=1), is_remote=False)  # raises if the numbers conflict

    def lengths(self, defaults: Defaults, is_remote: bool) -> SpanLengths:
        shortest = defaults.min_words if self.min_words is None else self.min_words
        longest = self.max_words
        if longest is None:
            usual = defaults.max_words or (WEB_MAX_WORDS if is_remote else MAX_CHARACTERS)
            longest = max(usual, shortest)
        if not 1 <= shortest <= longest:
            raise UsageError("--min-words must be at least 1, and --max-words at least --min-words.")
        return SpanLengths(shortest, longest)


def numbered(sentences: Iterable[Sentence | str]) -> Iterator[Sentence]:
    if isinstance(sentences, str | Sentence):
        sentences = [sentences]
    for number, given in enumerate(sentences, 1):
        yield Sentence(given, number) if isinstance(given, str) else given


def batches_of(
    sentences: Iterable[Sentence | str], is_remote: bool, largest: int | None = None
) -> Iterator[list[Sentence]]:
    """Small batches at first, for an early answer; then larger ones, for throughput."""
    largest = largest or (_WEB_CHUNK if is_remote else _LOCAL_CHUNK)
    size = min(_FIRST_CHUNK, largest)
    batch: list[Sentence] = []
    characters = 0
    for sentence in numbered(sentences):
        batch.append(sentence)
        characters += len(sentence.text)
        if len(batch) >= size or characters > _CHARACTERS_A_SENTENCE * largest:
            yield batch
            batch = []
            characters = 0
            size = min(4 * size, largest)
    if batch:
        yield batch
