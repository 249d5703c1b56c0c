"""Growing spans a word at a time, and dropping those that contain a phrase with no hits."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

from phraselens.errors import UsageError
from phraselens.records import Sentence
from phraselens.sources.base import Hits
from phraselens.text import Words, segment, stands_alone
from phraselens_models import Failure

MAX_CHARACTERS = 100_000
MAX_SPANS = 100_000
WEB_MAX_WORDS = 6
LOCAL_CHUNK, WEB_CHUNK = 2048, 128

Answers = Mapping[str, Hits | Failure]
Search = Callable[[Iterable[str]], Answers]


@dataclass(frozen=True)
class SpanRules:
    """`max_words` of None means no limit on a local source, and six on the web."""

    min_words: int = 2
    max_words: int | None = None
    exhaustive: bool = False

    def __post_init__(self) -> None:
        if self.min_words < 1 or (self.max_words is not None and self.max_words < self.min_words):
            raise UsageError("--min-words must be at least 1, and --max-words at least --min-words.")

    def longest(self, remote: bool) -> int:
        return self.max_words or (max(WEB_MAX_WORDS, self.min_words) if remote else MAX_CHARACTERS)


@dataclass
class Chunk:
    """Sentences, and the spans of them that were searched and not found empty: (sentence, first, length, phrase)."""

    sentences: Sequence[Sentence]
    words: list[Words]
    errors: dict[int, str]
    spans: list[tuple[int, int, int, str]] = field(default_factory=list)
    single_words: dict[int, set[str]] = field(default_factory=dict)
    answers: dict[str, Hits | Failure] = field(default_factory=dict)

    def failures(self) -> dict[int, str]:
        """For each sentence with a failed search, the first reason."""
        failed = {phrase: answer.reason for phrase, answer in self.answers.items() if isinstance(answer, Failure)}
        reasons: dict[int, str] = {}
        if failed:
            spans = ((number, phrase) for number, _, _, phrase in self.spans)
            words = ((number, word) for number, found in self.single_words.items() for word in sorted(found))
            for number, phrase in (*spans, *words):
                if phrase in failed:
                    reasons.setdefault(number, f'the search for "{phrase}" failed: {failed[phrase]}')
        return reasons


def chunks_of(sentences: Iterable[Sentence | str], largest: int, first: int = 64) -> Iterator[list[Sentence]]:
    """Small chunks at first, for an early answer; then larger ones, for throughput."""
    chunk: list[Sentence] = []
    size, characters = min(first, largest), 0
    for number, given in enumerate([sentences] if isinstance(sentences, str | Sentence) else sentences, 1):
        chunk.append(sentence := Sentence(given, number) if isinstance(given, str) else given)
        characters += len(sentence.text)
        if len(chunk) >= size or characters > 100 * largest:
            yield chunk
            chunk, size, characters = [], min(4 * size, largest), 0
    if chunk:
        yield chunk


def find_spans(sentences: Sequence[Sentence], search: Search, rules: SpanRules, remote: bool, words: bool) -> Chunk:
    """Search the spans of these sentences, and with `words` also each word inside one."""
    errors = {number: problem for number, sentence in enumerate(sentences) if (problem := _problem(sentence))}
    segmented = [segment("" if number in errors else sentence.text) for number, sentence in enumerate(sentences)]
    chunk = Chunk(sentences, segmented, errors)
    _grow(chunk, search, rules, remote)
    if words:
        for number, first, length, _ in chunk.spans:
            chunk.single_words.setdefault(number, set()).update(segmented[number].words[first : first + length])
        chunk.answers |= search(word for found in chunk.single_words.values() for word in sorted(found))
    return chunk


def _problem(sentence: Sentence) -> str | None:
    if not sentence.problem and len(sentence.text) > MAX_CHARACTERS:
        return f"longer than the limit of {MAX_CHARACTERS:,} characters; use --split-sentences"
    return sentence.problem


def _grow(chunk: Chunk, search: Search, rules: SpanRules, remote: bool) -> None:
    phrase_of = Words.query if remote else Words.phrase
    edges = {
        number: token_edges(words, sentence.tokens)
        for number, (sentence, words) in enumerate(zip(chunk.sentences, chunk.words, strict=True))
        if sentence.tokens is not None
    }
    # For each sentence, the first words of the spans of the current length that may still have hits.
    alive: dict[int, Sequence[int]] = {number: range(len(words.words)) for number, words in enumerate(chunk.words)}
    tried = [0] * len(chunk.words)
    for length in count(1):
        spans = []
        for number, firsts in list(alive.items()):
            words = chunk.words[number]
            tried[number] += len(firsts)
            if tried[number] > MAX_SPANS:
                chunk.errors[number] = f"more than the limit of {MAX_SPANS:,} spans; use --max-words"
                del alive[number]
                continue
            if length < rules.min_words:
                may_stand_alone = rules.min_words == 2 and not words.text.isascii()
                firsts = [first for first in firsts if stands_alone(words.words[first])] if may_stand_alone else ()
            if number in edges:
                opens, closes = edges[number]
                firsts = [first for first in firsts if first in opens and first + length in closes]
            spans += [(number, first, length, phrase_of(words, first, first + length)) for first in firsts]
        answers = search(span[3] for span in spans)
        found = {phrase: answer for phrase, answer in answers.items() if type(answer) is Failure or any(answer)}  # type: ignore[arg-type]
        chunk.answers |= found
        chunk.spans += [span for span in spans if span[3] in found]
        empty = set() if rules.exhaustive else {span[:2] for span in spans if span[3] not in found}
        alive = _one_word_longer(alive, empty)
        if not alive or length >= rules.longest(remote):
            break
    if chunk.errors:
        chunk.spans = [span for span in chunk.spans if span[0] not in chunk.errors]


def _one_word_longer(alive: dict[int, Sequence[int]], empty: set[tuple[int, int]]) -> dict[int, Sequence[int]]:
    """A longer span can have hits only if both of the spans inside it can."""
    longer: dict[int, Sequence[int]] = {}
    for number, firsts in alive.items():
        if empty:
            firsts = [first for first in firsts if (number, first) not in empty]
        if pairs := [first for first, following in pairwise(firsts) if following == first + 1]:
            longer[number] = pairs
    return longer


def token_edges(words: Words, tokens: Sequence[tuple[int, int]]) -> tuple[set[int], set[int]]:
    """The words that open a token, and the places just after those that close one."""
    owners = [_token_at(tokens, start) for start in words.starts]
    breaks = {place for place in range(1, len(owners)) if owners[place] != owners[place - 1]}
    return breaks | {0}, breaks | {len(owners)}


def widened(start: int, end: int, tokens: Sequence[tuple[int, int]] | None) -> tuple[int, int]:
    """Offsets moved out to the edges of their tokens, as from U.S to U.S."""
    if not tokens:
        return start, end
    return min(start, tokens[_token_at(tokens, start)][0]), max(end, tokens[_token_at(tokens, end - 1)][1])


def _token_at(tokens: Sequence[tuple[int, int]], offset: int) -> int:
    return max(0, bisect_right(tokens, offset, key=lambda token: token[0]) - 1)
