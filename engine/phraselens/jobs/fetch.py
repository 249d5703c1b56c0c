"""Searching and downloading ahead of time, with no image model."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from phraselens.contracts import NOT_FOUND, Failure, Found, Scorer
from phraselens.defaults import SCORER
from phraselens.jobs.shards import Shard
from phraselens.jobs.web_run import WebRun
from phraselens.pipeline.spans import SpanRules, numbered
from phraselens.records import Sentence, StrPath
from phraselens.sources.web.options import WebOptions
from phraselens.sources.web.source import WebSource
from phraselens.store import Store
from phraselens.workspace import Sources, Workspace

_SOME_HITS = Found(matches=1)
_REQUESTS_TO_CONFIRM_NO_HITS = 3  # the query twice, and a query that is known to have hits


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
    """The queries still to send: `fewest` if none of them has hits, `most` if all do.

    The seconds are the least and the most that the rate limit makes them take. Without a limit they are None.
    """

    fewest: list[str]
    most: list[str]
    fewest_seconds: float | None
    most_seconds: float | None


def fetch(
    sentences: Iterable[Sentence | str],
    source: Sources,
    *,
    scorers: Sequence[Scorer | str] = (SCORER,),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
    store: Store | StrPath | None = None,
    web: WebOptions | None = None,
    offline: bool = False,
    progress: Callable[[int], object] = lambda count: None,
) -> FetchReport:
    """Put in the store all that these scorers will need for these sentences.

    `source` is a web source, or a list of sources that has one. `store` and `web` are for those given by name.
    `shard` is I/N. `progress` hears how many more sentences are done.
    """
    run = WebRun(_workspace(source, store, web, offline), source, scorers, [text_model], rules)
    sentence_count = incomplete_count = error_count = 0
    reasons = Counter[str]()
    stopped = None
    for chunk, by_scorer in run.retrieve(_share_of(sentences, shard), [run.source.start()]):
        incomplete: dict[int, str] = {}
        errors: dict[int, str] = {}
        answers: dict[str, Found | Failure] = {}
        for retrieved in by_scorer:
            incomplete |= retrieved.failures(retrieved.answers)
            errors |= retrieved.errors
            answers = {**retrieved.answers, **answers}
        sentence_count += len(chunk.sentences)
        incomplete_count += len(incomplete)
        error_count += len(errors)
        reasons.update(answer.reason for answer in answers.values() if isinstance(answer, Failure))
        reasons.update(errors.values())
        progress(len(chunk.sentences))
        if stopped := next((member.stopped for member in run.webs if member.stopped), None):
            break
    queries = sum(member.queries_sent for member in run.webs)
    return FetchReport(sentence_count, incomplete_count, error_count, queries, stopped, dict(reasons))


def plan_fetch(
    sentences: Iterable[Sentence | str],
    source: Sources,
    *,
    scorers: Sequence[Scorer | str] = (SCORER,),
    text_model: str = "auto",
    rules: SpanRules | None = None,
    shard: str | None = None,
    store: Store | StrPath | None = None,
    web: WebOptions | None = None,
    offline: bool = False,
) -> FetchPlan:
    """What `fetch` would send with these arguments. Nothing is sent."""
    run = WebRun(_workspace(source, store, web, offline), source, scorers, [text_model], rules)
    if_no_hits = [_DryRun(member, NOT_FOUND) for member in run.webs]
    if_all_hit = [_DryRun(member, _SOME_HITS) for member in run.webs]
    run.rehearse(_share_of(sentences, shard), if_no_hits, if_all_hit)

    fewest = [query for dry_run in if_no_hits for query in dry_run.unsent]
    most = [query for dry_run in if_all_hit for query in dry_run.unsent]
    if not all(member.rate for member in run.webs):
        return FetchPlan(fewest, most, None, None)
    # On some services a query without hits is repeated, so fewer queries can take longer.
    seconds = [sum(dry_run.seconds() for dry_run in dry_runs) for dry_runs in (if_no_hits, if_all_hit)]
    return FetchPlan(fewest, most, min(seconds), max(seconds))


class _DryRun:
    """A search that answers from the store, and with `assumed` wherever the store has no answer."""

    def __init__(self, source: WebSource, assumed: Found) -> None:
        self.source = source
        self.assumed = assumed
        self.unsent: dict[str, None] = {}

    def __call__(self, queries: Sequence[str], depth: int) -> list[Found]:
        stored = self.source.stored(queries, depth)
        self.unsent.update((query, None) for query in queries if query not in stored)
        return [self.source.found(stored[query], depth) if query in stored else self.assumed for query in queries]

    def seconds(self) -> float:
        requests = len(self.unsent)
        if self.assumed == NOT_FOUND and self.source.engine.has_false_empties:
            requests *= _REQUESTS_TO_CONFIRM_NO_HITS
        return requests / self.source.rate


def _workspace(source: Sources, store: Store | StrPath | None, web: WebOptions | None, offline: bool) -> Workspace:
    """A web source that is already open brings its store, and may make the run offline."""
    given = source if isinstance(source, list | tuple) else [source]
    if opened := [member for member in given if isinstance(member, WebSource)]:
        store = store or opened[0].store
        offline = offline or all(member.offline for member in opened)
    return Workspace(Store.of(store), offline=offline, web=web)


def _share_of(sentences: Iterable[Sentence | str], shard: str | None) -> Iterable[Sentence | str]:
    return Shard(shard).select(numbered(sentences)) if shard else sentences
