"""Step 3: searching for the spans that were proposed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress

import numpy as np

from phraselens.chunks import Chunk, Spans
from phraselens.contracts import NOT_FOUND, Failure, Found, Needs, Search, SourceTraits
from phraselens.proposing.proposal import Proposal, SpansByLength
from phraselens_models.streams import Recent

MAX_SPANS = 100_000
_TOO_MANY_SPANS = f"more than the limit of {MAX_SPANS:,} spans; use --max-words"
_REMEMBERED = 100_000

Answers = Mapping[str, Found | Failure]
Ask = Callable[[Iterable[str]], Answers]


@dataclass(frozen=True)
class Retrieved:
    """The proposed spans that are left after pruning, and what the source answered."""

    spans: Spans
    phrases: Sequence[str]  # what the source was asked for each span; empty text if it has no pictures
    answers: Answers
    errors: Mapping[int, str]  # by sentence
    single_words: Mapping[int, Sequence[str]] = field(default_factory=dict)  # by sentence, if the scorer needs them

    def where(self, is_kept: Sequence[bool]) -> "Retrieved":
        spans = self.spans.where(np.array(is_kept, bool))
        return replace(self, spans=spans, phrases=list(compress(self.phrases, is_kept)))

    def failures(self, answers: Answers) -> dict[int, str]:
        """For each sentence that needs a phrase that failed among these answers, the first reason."""
        failed = {phrase: answer.reason for phrase, answer in answers.items() if type(answer) is Failure}
        reasons: dict[int, str] = {}
        if failed:
            spans = zip(self.spans.sentence.tolist(), self.phrases, strict=True)
            single_words = ((number, word) for number, words in self.single_words.items() for word in words)
            for number, phrase in chain(spans, single_words):
                if phrase in failed:
                    reasons.setdefault(number, f'the search for "{phrase}" failed: {failed[phrase]}')
        return reasons


def retrieve(chunk: Chunk, proposal: Proposal, ask: Ask, needs: Needs, source: SourceTraits) -> Retrieved:
    """Extraction, `fetch` and `pack` all search through this function, so they ask for the same phrases."""
    if isinstance(proposal.spans, SpansByLength):
        retrieved = _search_shortest_first(chunk, proposal.spans, ask, source)
    elif source.has_pictures:
        phrases = _phrases_for(source, chunk, proposal.spans)
        retrieved = Retrieved(proposal.spans, phrases, ask(phrases), chunk.errors)
    else:
        retrieved = Retrieved(proposal.spans, [""] * proposal.spans.size, {}, chunk.errors)
    return _with_single_words(retrieved, chunk, ask) if needs.words else retrieved


def _search_shortest_first(chunk: Chunk, proposed: SpansByLength, ask: Ask, source: SourceTraits) -> Retrieved:
    """Keep the spans that have hits or failed. Do not search a span that holds a phrase without hits."""
    kept: list[Spans] = []
    kept_phrases: list[str] = []
    answers: dict[str, Found | Failure] = {}
    runs_tried = np.zeros(len(chunk.sentences), np.int64)

    # The first words of the runs of the current length that may still have hits.
    firsts = np.arange(len(chunk.all_words))
    for length in range(1, proposed.longest + 1):
        sentences = chunk.sentence_of_word[firsts]
        runs_tried += np.bincount(sentences, minlength=len(runs_tried))
        firsts = firsts[runs_tried[sentences] <= MAX_SPANS]
        if not len(firsts):
            break

        spans = proposed.starting_at(firsts, length)
        phrases = _phrases_for(source, chunk, spans)
        answers |= {phrase: answer for phrase, answer in ask(phrases).items() if answer != NOT_FOUND}
        is_found = np.fromiter(map(answers.__contains__, phrases), bool)
        kept.append(spans.where(is_found))
        kept_phrases += filter(answers.__contains__, phrases)

        if not proposed.exhaustive and length >= source.unpruned:
            without_hits = spans.first[~is_found]
            firsts = np.setdiff1d(firsts, without_hits, assume_unique=True)
        firsts = _one_word_longer(chunk, firsts, length)

    is_refused = runs_tried > MAX_SPANS
    errors = chunk.errors | dict.fromkeys(np.flatnonzero(is_refused).tolist(), _TOO_MANY_SPANS)
    retrieved = Retrieved(Spans.joined(kept), kept_phrases, answers, errors)
    return retrieved.where((~is_refused[retrieved.spans.sentence]).tolist()) if is_refused.any() else retrieved


def _one_word_longer(chunk: Chunk, firsts: np.ndarray, length: int) -> np.ndarray:
    """A longer run can have hits only if both of the runs inside it can."""
    has_neighbour = firsts[1:] == firsts[:-1] + 1
    firsts = firsts[:-1][has_neighbour]
    return firsts[chunk.words_left[firsts] > length]


def _phrases_for(source: SourceTraits, chunk: Chunk, spans: Spans) -> list[str]:
    return chunk.queries(spans) if source.is_remote else chunk.phrases(spans)


def _with_single_words(retrieved: Retrieved, chunk: Chunk, ask: Ask) -> Retrieved:
    """Also search each word of the spans that have hits."""
    spans = retrieved.spans
    inside: dict[int, set[str]] = {}
    columns = (spans.sentence.tolist(), spans.first.tolist(), spans.length.tolist(), retrieved.phrases)
    for number, first, length, phrase in zip(*columns, strict=True):
        if retrieved.answers.get(phrase, NOT_FOUND) != NOT_FOUND:
            inside.setdefault(number, set()).update(chunk.all_words[first : first + length])
    single_words = {number: sorted(words) for number, words in inside.items()}
    answers = {**retrieved.answers, **ask(chain(*single_words.values()))}
    return replace(retrieved, answers=answers, single_words=single_words)


class Searcher:
    """Asks for each phrase once."""

    def __init__(self, search: Search, depth: int) -> None:
        self.search = search
        self.depth = depth
        self._answers = Recent[str, Found | Failure](_REMEMBERED)

    def ask(self, phrases: Iterable[str], on_answer: Callable[[Found | Failure], None] | None = None) -> Answers:
        """`on_answer` hears of each new answer as it arrives."""

        def search_new(new_phrases: list[str]) -> Iterable[Found | Failure]:
            for answer in self.search(new_phrases, self.depth):
                if on_answer:
                    on_answer(answer)
                yield answer

        return self._answers.get(phrases, search_new)
