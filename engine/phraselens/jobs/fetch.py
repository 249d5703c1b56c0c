"""Searching and downloading ahead of time, with no image model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from phraselens.contracts import NOT_FOUND, Failure, Found, Needs, Scorer, Shortlist
from phraselens.errors import UsageError
from phraselens.jobs.job import Shard
from phraselens.pipeline.retrieve import Searcher, retrieve
from phraselens.pipeline.spans import WEB_CHUNK, Chunk, SpanRules, chunks_of, cut, numbered, shortlisting
from phraselens.records import Sentence
from phraselens.sources.web.source import WebSource
from phraselens.workspace import Workspace, open_scorer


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
    scorers: Sequence[Scorer | str] = ("fused",),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
    progress: Callable[[int], object] = lambda count: None,
) -> FetchReport:
    """Put in the store all that these scorers will need for these sentences."""
    wants, search, sent_before = wants_of(scorers, source, text_model), source.start(), source.queries_sent
    searchers = {want.needs.images: Searcher(search, want.needs.images) for want in wants}
    counts, reasons = Counter[str](), Counter[str]()
    for chunk in web_chunks(sentences, rules, shard):
        incomplete, errors, answers = dict[int, str](), dict[int, str](), dict[str, Found | Failure]()
        for want in wants:
            found = retrieve(chunk, want.shortlist(chunk), searchers[want.needs.images].ask, want.needs, remote=True)
            incomplete |= found.failures(found.answers)
            errors |= found.errors
            answers = {**found.answers, **answers}
        counts.update(sentences=len(chunk.words), incomplete=len(incomplete), errors=len(errors))
        reasons.update(answer.reason for answer in answers.values() if isinstance(answer, Failure))
        reasons.update(errors.values())
        progress(len(chunk.words))
        if source.stopped:
            break
    sent = source.queries_sent - sent_before
    return FetchReport(counts["sentences"], counts["incomplete"], counts["errors"], sent, source.stopped, dict(reasons))


def plan_fetch(
    sentences: Iterable[Sentence | str],
    source: WebSource,
    *,
    scorers: Sequence[Scorer | str] = ("fused",),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
) -> FetchPlan:
    """What `fetch` would send. Nothing is sent."""
    wants, fewest, most = wants_of(scorers, source, text_model), _Guess(source, NOT_FOUND), _Guess(source, Found((), 1))
    for chunk, want in ((chunk, want) for chunk in web_chunks(sentences, rules, shard) for want in wants):
        shortlist = want.shortlist(chunk)
        for guess in (fewest, most):
            retrieve(chunk, shortlist, partial(guess.ask, depth=want.needs.images), want.needs, remote=True)
    rate = source.engine.rate if source.options.rate is None else source.options.rate
    requests_for_no_hits = 3 if source.engine.has_false_empties else 1
    low, high = sorted([len(fewest.unsent) * requests_for_no_hits, len(most.unsent)])
    return FetchPlan(list(fewest.unsent), list(most.unsent), *((low / rate, high / rate) if rate else (None, None)))


class _Guess:
    """Answers from the store, and with `answer` wherever the store has none."""

    def __init__(self, source: WebSource, answer: Found) -> None:
        self.source, self.answer = source, answer
        self.unsent: dict[str, None] = {}

    def ask(self, phrases: Iterable[str], depth: int) -> dict[str, Found]:
        queries = list(dict.fromkeys(phrases))
        stored = self.source.stored(queries, depth)
        self.unsent.update((query, None) for query in queries if query not in stored)
        return {query: Found(matches=stored[query].matches) if query in stored else self.answer for query in queries}


def web_chunks(sentences: Iterable[Sentence | str], rules: SpanRules | None, shard: str | None) -> Iterator[Chunk]:
    chosen = Shard(shard).select(numbered(sentences)) if shard else sentences
    return (cut(batch, rules or SpanRules()) for batch in chunks_of(chosen, WEB_CHUNK))


class Want(NamedTuple):
    needs: Needs
    shortlist: Callable[[Chunk], Shortlist | None]


def wants_of(scorers: Sequence[Scorer | str], source: WebSource, text_model: str) -> list[Want]:
    """The deepest goes first, since its searches then serve the others."""
    if not isinstance(source, WebSource):
        raise UsageError("Only a web source has anything to fetch. `pack` carries a local collection as it is.")
    models = Workspace(source.store, offline=source.offline).text_models(text_model)
    deepest_first = sorted((open_scorer(scorer).needs for scorer in scorers), key=lambda needs: -needs.images)
    return [Want(needs, shortlisting(needs, models, None)) for needs in deepest_first]
