"""Searching and downloading ahead of time, with no image model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from phraselens.contracts import NOT_FOUND, Failure, Found, ImageSource, Needs, Scorer, Search, Shortlist
from phraselens.errors import UsageError
from phraselens.jobs.job import Shard
from phraselens.pipeline.retrieve import Searcher, retrieve
from phraselens.pipeline.spans import WEB_CHUNK, Chunk, SpanRules, chunks_of, cut, numbered, shortlisting
from phraselens.records import Sentence
from phraselens.sources.several import Several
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
    source: ImageSource | Sequence[ImageSource],
    *,
    scorers: Sequence[Scorer | str] = ("fused",),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
    progress: Callable[[int], object] = lambda count: None,
) -> FetchReport:
    """Put in the store all that these scorers will need for these sentences, from a web source or a list of sources."""
    sources = WithWeb(source)
    wants, search, sent_before = sources.wants(scorers, text_model), sources.all.start(), sources.queries_sent
    searchers = {want.needs.images: Searcher(search, want.needs.images) for want in wants}
    counts, reasons = Counter[str](), Counter[str]()
    for chunk in web_chunks(sentences, rules, shard):
        incomplete, errors, answers = dict[int, str](), dict[int, str](), dict[str, Found | Failure]()
        for want in wants:
            found = retrieve(
                chunk, want.shortlist(chunk), searchers[want.needs.images].ask, want.needs, sources.all.traits
            )
            incomplete |= found.failures(found.answers)
            errors |= found.errors
            answers = {**found.answers, **answers}
        counts.update(sentences=len(chunk.words), incomplete=len(incomplete), errors=len(errors))
        reasons.update(answer.reason for answer in answers.values() if isinstance(answer, Failure))
        reasons.update(errors.values())
        progress(len(chunk.words))
        if sources.stopped:
            break
    sent = sources.queries_sent - sent_before
    return FetchReport(
        counts["sentences"], counts["incomplete"], counts["errors"], sent, sources.stopped, dict(reasons)
    )


def plan_fetch(
    sentences: Iterable[Sentence | str],
    source: ImageSource | Sequence[ImageSource],
    *,
    scorers: Sequence[Scorer | str] = ("fused",),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
) -> FetchPlan:
    """What `fetch` would send. Nothing is sent."""
    sources = WithWeb(source)
    fewest, most = ([_Guess(web, answer) for web in sources.webs] for answer in (NOT_FOUND, Found((), 1)))
    sources.rehearse([fewest, most], web_chunks(sentences, rules, shard), sources.wants(scorers, text_model))
    low = [guess.seconds(3 if guess.source.engine.has_false_empties else 1) for guess in fewest]
    high = [guess.seconds(1) for guess in most]
    seconds = (None, None) if None in low else sorted(sum(filter(None, own)) for own in (low, high))
    return FetchPlan(*([query for guess in own for query in guess.unsent] for own in (fewest, most)), *seconds)  # type: ignore[arg-type]


class _Guess:
    """Answers from the store, and with `answer` wherever the store has none."""

    def __init__(self, source: WebSource, answer: Found) -> None:
        self.source, self.answer = source, answer
        self.unsent: dict[str, None] = {}

    def __call__(self, queries: Sequence[str], depth: int) -> list[Found]:
        stored = self.source.stored(queries, depth)
        self.unsent.update((query, None) for query in queries if query not in stored)
        return [self.source.found(stored[query], depth) if query in stored else self.answer for query in queries]

    def seconds(self, requests_a_query: int) -> float | None:
        rate = self.source.engine.rate if self.source.options.rate is None else self.source.options.rate
        return len(self.unsent) * requests_a_query / rate if rate else None


def web_chunks(sentences: Iterable[Sentence | str], rules: SpanRules | None, shard: str | None) -> Iterator[Chunk]:
    chosen = Shard(shard).select(numbered(sentences)) if shard else sentences
    return (cut(batch, rules or SpanRules()) for batch in chunks_of(chosen, WEB_CHUNK))


class Want(NamedTuple):
    needs: Needs
    shortlist: Callable[[Chunk], Shortlist | None]


class WithWeb:
    """The sources of a run, of which at least one is on the web."""

    def __init__(self, given: ImageSource | Sequence[ImageSource]) -> None:
        members = given if isinstance(given, list | tuple) else [given]
        self.webs = [member for member in members if isinstance(member, WebSource)]
        if not self.webs:
            raise UsageError("Only a web source has anything to fetch. `pack` carries a local collection as it is.")
        self.all = Several([*map(Workspace(self.webs[0].store, offline=self.webs[0].offline).source, members)])

    @property
    def queries_sent(self) -> int:
        return sum(web.queries_sent for web in self.webs)

    @property
    def stopped(self) -> str | None:
        return next((web.stopped for web in self.webs if web.stopped), None)

    def wants(self, scorers: Sequence[Scorer | str], text_model: str) -> list[Want]:
        """The deepest goes first, since its searches then serve the others."""
        models = Workspace(self.webs[0].store, offline=self.webs[0].offline).text_models(text_model)
        deepest_first = sorted((open_scorer(scorer).needs for scorer in scorers), key=lambda needs: -needs.images)
        return [Want(needs, shortlisting(needs, models, self.all.traits.counts)) for needs in deepest_first]

    def rehearse(self, stand_ins: Sequence[Sequence[Search]], chunks: Iterable[Chunk], wants: Sequence[Want]) -> None:
        """Go through a run once for each list of `stand_ins`, which answer in place of the web sources."""
        members = self.all.members.values()
        searches = [
            self.all.searching([next(own) if member in self.webs else member.start() for member in members])
            for own in map(iter, stand_ins)
        ]
        for chunk, want in ((chunk, want) for chunk in chunks for want in wants):
            shortlist = want.shortlist(chunk)
            for search in searches:
                retrieve(chunk, shortlist, Searcher(search, want.needs.images).ask, want.needs, self.all.traits)
