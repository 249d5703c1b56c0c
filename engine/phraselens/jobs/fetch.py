"""Searching and downloading ahead of time, with no model and no torch."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from phraselens.contracts import NOT_FOUND, Failure, Found, Needs, Scorer
from phraselens.errors import UsageError
from phraselens.jobs.job import Shard
from phraselens.pipeline.retrieve import Searcher, retrieve
from phraselens.pipeline.spans import WEB_CHUNK, Chunk, SpanRules, chunks_of, cut, numbered
from phraselens.records import Sentence
from phraselens.sources.web.source import WebSource
from phraselens.workspace import open_scorer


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
    shard: str | None = None,
    progress: Callable[[int], object] = lambda count: None,
) -> FetchReport:
    """Put in the store all that these scorers will need for these sentences."""
    needs, sent_before = _needs(scorers, source), source.queries_sent
    searcher, counts, reasons = Searcher(source.start(), needs.images), Counter[str](), Counter[str]()
    for chunk in _chunks(sentences, rules, shard):
        found = retrieve(chunk, searcher.ask, needs, remote=True)
        counts.update(
            sentences=len(chunk.words), incomplete=len(found.failures(found.answers)), errors=len(found.errors)
        )
        reasons.update(answer.reason for answer in found.answers.values() if isinstance(answer, Failure))
        reasons.update(found.errors.values())
        progress(len(chunk.words))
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
    shard: str | None = None,
) -> FetchPlan:
    """What `fetch` would send. Nothing is sent."""
    needs = _needs(scorers, source)
    fewest, most = _Guess(source, needs.images, NOT_FOUND), _Guess(source, needs.images, Found(matches=1))
    for chunk in _chunks(sentences, rules, shard):
        for guess in (fewest, most):
            retrieve(chunk, guess, needs, remote=True)
    rate = source.engine.rate if source.options.rate is None else source.options.rate
    requests_for_no_hits = 3 if source.engine.has_false_empties else 1
    low, high = sorted([len(fewest.unsent) * requests_for_no_hits, len(most.unsent)])
    return FetchPlan(list(fewest.unsent), list(most.unsent), *((low / rate, high / rate) if rate else (None, None)))


class _Guess:
    """Answers from the store, and with `answer` wherever the store has none."""

    def __init__(self, source: WebSource, depth: int, answer: Found) -> None:
        self.source, self.depth, self.answer = source, depth, answer
        self.unsent: dict[str, None] = {}

    def __call__(self, phrases: Iterable[str]) -> dict[str, Found]:
        queries = list(dict.fromkeys(phrases))
        stored = self.source.stored(queries, self.depth)
        self.unsent.update((query, None) for query in queries if query not in stored)
        return {query: Found(matches=stored[query].matches) if query in stored else self.answer for query in queries}


def _chunks(sentences: Iterable[Sentence | str], rules: SpanRules | None, shard: str | None) -> Iterator[Chunk]:
    chosen = Shard(shard).select(numbered(sentences)) if shard else sentences
    return (cut(batch, rules or SpanRules()) for batch in chunks_of(chosen, WEB_CHUNK))


def _needs(scorers: Sequence[Scorer | str], source: WebSource) -> Needs:
    if not isinstance(source, WebSource):
        raise UsageError("Only a web source has anything to fetch. `pack` carries a local collection as it is.")
    needs = [open_scorer(scorer).needs for scorer in scorers]
    return Needs(max(need.images for need in needs), words=any(need.words for need in needs))
