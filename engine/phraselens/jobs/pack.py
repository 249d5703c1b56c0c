"""Choosing what goes into a pack."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phraselens.contracts import NOT_FOUND, Failure, Found, Scorer
from phraselens.defaults import CLIP_MODEL, MODEL, SCORER, WEB_SOURCES
from phraselens.errors import UsageError
from phraselens.pipeline.spans import SpanRules
from phraselens.records import Sentence
from phraselens.store import Store, StrPath
from phraselens.store.searches import StoredSearch
from phraselens.transfer.pack import ModelNames, write_pack
from phraselens.transfer.pack_format import PackReport
from phraselens.workspace import Workspace

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource


def pack(
    file: StrPath,
    source: str | Sequence[str] | None = None,
    *,
    sentences: Iterable[Sentence | str] | None = None,
    scorers: Sequence[Scorer | str] = (SCORER,),
    rules: SpanRules | None = None,
    everything: bool = False,
    models: Sequence[str] | None = None,
    clip_models: Sequence[str] | None = None,
    text_models: Sequence[str] | None = None,
    no_models: bool = False,
    endpoint: str | None = None,
    store: Store | StrPath | None = None,
    offline: bool = False,
) -> PackReport:
    """Write each source's searches or captions, images, labels and embeddings, and the weights of the models.

    Of a web source it holds what `sentences` need under these `scorers`, `rules` and `text_models`, or `everything`.
    If any of the three lists of models is given, it holds only the models that they name. Otherwise it holds the
    default ones that a run on this store may need. With `no_models` it holds none.
    """
    sources = [source] if isinstance(source, str) else list(source or ())
    if no_models and (models or clip_models or (text_models and sentences is None)):
        raise UsageError("--no-models leaves out the models that you named. Give one or the other.")
    if no_models:
        packed = ModelNames((), (), ())
    elif models is None and clip_models is None and text_models is None:
        packed = ModelNames([MODEL] if sources else [], [CLIP_MODEL], ["auto"])
    else:
        packed = ModelNames(models or (), clip_models or (), text_models or ())
    workspace = Workspace(Store.of(store), offline=offline, clip_model=next(iter(packed.clip), CLIP_MODEL))

    webs = [name for name in sources if name in WEB_SOURCES]
    if not webs:
        if sentences is not None or everything or endpoint:
            raise UsageError("-i, --all and --endpoint choose among web searches. A collection is packed whole.")
        return write_pack(Path(file), workspace.sources(sources), {}, 0, packed, workspace)
    if everything == (sentences is not None):
        raise UsageError(
            f"The {webs[0]} searches in a store hold fragments of every text that was searched with it. "
            "Give either -i FILE, to pack what that text needs, or --all."
        )
    from phraselens.jobs.web_run import WebRun

    run = WebRun(workspace, sources, scorers, text_models or ["auto"], rules)
    replays = [_Replay(web, endpoint) for web in run.webs]
    if sentences is not None:
        run.rehearse(sentences, replays)
    searches = {replay.source.name: replay.all_stored() if everything else replay.used.values() for replay in replays}
    unfetched = sum(len(replay.unfetched) for replay in replays)
    return write_pack(Path(file), run.members, searches, unfetched, packed, workspace)


def _is_at(scope: str, endpoint: str) -> bool:
    return f"{endpoint.rstrip('/')}/".startswith(f"{scope.partition(' ')[0]}/")


class _Replay:
    """Answers as an offline run would, and keeps the searches that it used."""

    def __init__(self, source: "WebSource", endpoint: str | None) -> None:
        self.source = source
        self.scopes = [scope for scope in source.table.scopes() if not endpoint or _is_at(scope, endpoint)]
        if not self.scopes:
            raise UsageError(f"{source.store.path} holds no {source.name} search. Run `phraselens fetch` first.")
        self.used: dict[tuple[str, str], StoredSearch] = {}
        self.unfetched: set[str] = set()

    def all_stored(self) -> Iterator[StoredSearch]:
        return (search for search in self.source.table if search.scope in self.scopes)

    def __call__(self, queries: Sequence[str], depth: int) -> list[Found | Failure]:
        answers: dict[str, Found] = {}
        for scope in self.scopes:
            for query, search in self.source.table.get(scope, queries).items():
                if search.answers(depth):
                    self.used[scope, query] = search
                    if search.matches >= answers.get(query, NOT_FOUND).matches:
                        answers[query] = self.source.found(search, depth)
        self.unfetched.update(query for query in queries if query not in answers)
        return [answers.get(query) or Failure("unfetched") for query in queries]
