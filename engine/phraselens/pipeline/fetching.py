"""Searching and downloading ahead of time, with no model and no torch."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from phraselens.pipeline.searching import Searcher
from phraselens.pipeline.spans import WEB_CHUNK, SpanRules, chunks_of, find_spans
from phraselens.records import Sentence
from phraselens.scoring.evidence import Needs, Scorer
from phraselens.scoring.registry import make_scorer
from phraselens.sources.base import NO_HITS, Hits
from phraselens.sources.web.source import WebSource
from phraselens_models import Failure


@dataclass(frozen=True)
class FetchReport:
    """`stopped` says why the run ended before the last sentence. `reasons` counts what went wrong."""

    sentences: int
    incomplete: int
    errors: int
    queries: int
    stopped: str | None
    reasons: dict[str, int]


@dataclass(frozen=True)
class FetchPlan:
    """The queries still to send: `fewest` if none of them has hits, `most` if all do."""

    fewest: list[str]
    most: list[str]
    fewest_seconds: float | None
    most_seconds: float | None


def fetch(
    sentences: Iterable[Sentence | str],
    source: WebSource,
    *,
    scorers: Sequence[Scorer | str] = ("paper",),
    rules: SpanRules | None = None,
    progress: Callable[[int], object] = lambda count: None,
) -> FetchReport:
    """Put in the store all that these scorers will need for these sentences."""
    needs, sent_before = _combined(scorers), source.queries_sent
    source.forget()
    search, counts, reasons = Searcher(source, needs.images), Counter[str](), Counter[str]()
    for sentences_now in chunks_of(sentences, WEB_CHUNK):
        chunk = find_spans(sentences_now, search, rules or SpanRules(), True, needs.words)
        counts.update(sentences=len(sentences_now), incomplete=len(chunk.failures()), errors=len(chunk.errors))
        reasons.update(answer.reason for answer in chunk.answers.values() if isinstance(answer, Failure))
        reasons.update(chunk.errors.values())
        progress(len(sentences_now))
        if source.stopped:
            break
    sent = source.queries_sent - sent_before
    return FetchReport(counts["sentences"], counts["incomplete"], counts["errors"], sent, source.stopped, dict(reasons))


def plan_fetch(
    sentences: Iterable[Sentence | str],
    source: WebSource,
    *,
    scorers: Sequence[Scorer | str] = ("paper",),
    rules: SpanRules | None = None,
) -> FetchPlan:
    """What `fetch` would send. Nothing is sent."""
    needs = _combined(scorers)
    fewest, most = _Guess(source, needs.images, NO_HITS), _Guess(source, needs.images, Hits(matches=1))
    for chunk in chunks_of(sentences, WEB_CHUNK):
        for guess in (fewest, most):
            find_spans(chunk, guess, rules or SpanRules(), True, needs.words)
    rate = source.engine.rate if source.options.rate is None else source.options.rate
    requests_for_no_hits = 3 if source.engine.has_false_empties else 1
    low, high = sorted([len(fewest.unsent) * requests_for_no_hits, len(most.unsent)])
    return FetchPlan(list(fewest.unsent), list(most.unsent), *((low / rate, high / rate) if rate else (None, None)))


class _Guess:
    """Answers from the store, and with `answer` wherever the store has none."""

    def __init__(self, source: WebSource, depth: int, answer: Hits) -> None:
        self.source, self.depth, self.answer = source, depth, answer
        self.unsent: dict[str, None] = {}

    def __call__(self, phrases: Iterable[str]) -> dict[str, Hits]:
        queries = list(dict.fromkeys(phrases))
        stored = self.source.stored(queries, self.depth)
        self.unsent.update((query, None) for query in queries if query not in stored)
        return {query: Hits(matches=stored[query].matches) if query in stored else self.answer for query in queries}


def _combined(scorers: Sequence[Scorer | str]) -> Needs:
    needs = [(make_scorer(scorer) if isinstance(scorer, str) else scorer).needs for scorer in scorers]
    return Needs(max(need.images for need in needs), words=any(need.words for need in needs))
