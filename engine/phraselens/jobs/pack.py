"""Choosing what goes into a pack."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phraselens.contracts import NOT_FOUND, Failure, Found, Scorer
from phraselens.defaults import CLIP_MODEL, MODEL, WEB_SOURCES
from phraselens.errors import UsageError
from phraselens.pipeline.spans import SpanRules
from phraselens.records import Sentence
from phraselens.store import Store, StrPath
from phraselens.store.searches import StoredSearch
from phraselens.transfer.pack import ModelNames, write_pack
from phraselens.transfer.pack_format import PackReport
from phraselens.workspace import open_source

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource


def pack(
    file: StrPath,
    source: str | Sequence[str] | None = None,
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
    """Write each source's searches or captions, images, labels and embeddings, and the weights of the models named.

    Of a web source it holds what `sentences` need under these `scorers` and `rules`, or else `everything`.
    The text model `auto` is the multilingual one if this store has needed it, and any other weights are packed.
    """
    store, names = Store.of(store), ModelNames(models, clip_models, text_models)
    sources = [source] if isinstance(source, str) else list(source or ())
    if not (webs := [name for name in sources if name in WEB_SOURCES]):
        if sentences is not None:
            raise UsageError("-i chooses among a web source's searches. A collection is packed whole.")
        return write_pack(Path(file), sources, {}, 0, names, store, offline)
    if everything == (sentences is not None):
        raise UsageError(
            f"The {webs[0]} searches in a store hold fragments of every text that was searched with it. "
            "Give either -i FILE, to pack what that text needs, or --all."
        )
    from phraselens.jobs.fetch import WithWeb, web_chunks

    together = WithWeb([open_source(name, store, offline=offline) for name in sources])
    needed = [_Needed(web, endpoint) for web in together.webs]
    if sentences is not None:
        wants = together.wants(scorers, next(iter(text_models), "auto"))
        together.rehearse([needed], web_chunks(sentences, rules, None), wants)
    searches = {own.source.name: own.all_stored() if everything else own.searches.values() for own in needed}
    return write_pack(Path(file), sources, searches, sum(len(own.unfetched) for own in needed), names, store, offline)


def _is_at(scope: str, endpoint: str) -> bool:
    return f"{endpoint.rstrip('/')}/".startswith(f"{scope.partition(' ')[0]}/")


class _Needed:
    """Answers as an offline run would, and keeps the searches that it used."""

    def __init__(self, source: "WebSource", endpoint: str | None) -> None:
        self.source = source
        self.scopes = [scope for scope in source.table.scopes() if not endpoint or _is_at(scope, endpoint)]
        if not self.scopes:
            raise UsageError(f"{source.store.path} holds no {source.name} search. Run `phraselens fetch` first.")
        self.searches: dict[tuple[str, str], StoredSearch] = {}
        self.unfetched: set[str] = set()

    def all_stored(self) -> Iterator[StoredSearch]:
        return (search for search in self.source.table if search.scope in self.scopes)

    def __call__(self, queries: Sequence[str], depth: int) -> list[Found | Failure]:
        answers: dict[str, Found] = {}
        for scope in self.scopes:
            for query, search in self.source.table.get(scope, queries).items():
                if search.answers(depth):
                    self.searches[scope, query] = search
                    if search.matches >= answers.get(query, NOT_FOUND).matches:
                        answers[query] = self.source.found(search, depth)
        self.unfetched.update(query for query in queries if query not in answers)
        return [answers.get(query) or Failure("unfetched") for query in queries]
