"""Choosing what goes into a pack."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from phraselens.contracts import Failure, Found, Scorer
from phraselens.defaults import CLIP_MODEL, MODEL, WEB_SOURCES
from phraselens.errors import UsageError
from phraselens.pipeline.retrieve import retrieve
from phraselens.pipeline.spans import SpanRules
from phraselens.records import Sentence
from phraselens.store import Store, StrPath
from phraselens.store.searches import SearchTable, StoredSearch
from phraselens.transfer.pack import ModelNames, write_pack
from phraselens.transfer.pack_format import PackReport
from phraselens.workspace import open_source


def pack(
    file: StrPath,
    source: str | None = None,
    *,
    sentences: Iterable[Sentence | str] | None = None,
    scorers: Sequence[Scorer | str] = ("fused",),
    rules: SpanRules | None = None,
    everything: bool = False,
    models: Sequence[str] = (MODEL,),
    clip_models: Sequence[str] = (CLIP_MODEL,),
    text_models: Sequence[str] = ("auto",),
    endpoint: str | None = None,
    store: Store | StrPath | None = None,
    offline: bool = False,
) -> PackReport:
    """Write a source's searches or captions, images, labels and embeddings, and the weights of the models named.

    Of a web source it holds what `sentences` need under these `scorers` and `rules`, or else `everything`.
    The text model `auto` is the multilingual one if this store has needed it, and any other weights are packed.
    """
    store, names = Store.of(store), ModelNames(models, clip_models, text_models)
    if source is None or source not in WEB_SOURCES:
        if sentences is not None:
            raise UsageError("-i chooses among a web source's searches. A collection is packed whole.")
        return write_pack(Path(file), source, (), 0, names, store, offline)
    if everything == (sentences is not None):
        raise UsageError(
            f"The {source} searches in a store hold fragments of every text that was searched with it. "
            "Give either -i FILE, to pack what that text needs, or --all."
        )
    table = SearchTable(store, source)
    scopes = [scope for scope in table.scopes() if not endpoint or _is_at(scope, endpoint)]
    if not scopes:
        raise UsageError(f"{store.path} holds no {source} search. Run `phraselens fetch` first.")
    if sentences is None:
        return write_pack(Path(file), source, (x for x in table if x.scope in scopes), 0, names, store, offline)
    from phraselens.jobs.fetch import wants_of, web_chunks

    needed = _Needed(table, scopes)
    wants = wants_of(scorers, open_source(source, store, offline=offline), next(iter(text_models), "auto"))  # type: ignore[arg-type]
    for chunk, want in ((chunk, want) for chunk in web_chunks(sentences, rules, None) for want in wants):
        retrieve(chunk, want.shortlist(chunk), partial(needed.ask, depth=want.needs.images), want.needs, remote=True)
    return write_pack(Path(file), source, needed.searches.values(), len(needed.unfetched), names, store, offline)


def _is_at(scope: str, endpoint: str) -> bool:
    return f"{endpoint.rstrip('/')}/".startswith(f"{scope.partition(' ')[0]}/")


class _Needed:
    """Answers as an offline run would, and keeps the searches that it used."""

    def __init__(self, table: SearchTable, scopes: Sequence[str]) -> None:
        self.table, self.scopes = table, scopes
        self.searches: dict[tuple[str, str], StoredSearch] = {}
        self.unfetched: set[str] = set()

    def ask(self, phrases: Iterable[str], depth: int) -> dict[str, Found | Failure]:
        queries, matches = list(dict.fromkeys(phrases)), dict[str, int]()
        for scope in self.scopes:
            for query, search in self.table.get(scope, queries).items():
                if search.answers(depth):
                    self.searches[scope, query] = search
                    matches[query] = max(matches.get(query, 0), search.matches)
        self.unfetched.update(query for query in queries if query not in matches)
        return {query: Found((), matches[query]) if query in matches else Failure("unfetched") for query in queries}
