"""Opening a source by its name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from phraselens.errors import UsageError
from phraselens.sources.base import SAMPLE, WEB_SOURCES
from phraselens.sources.collection import Collection
from phraselens.sources.web.options import WebOptions
from phraselens.store.folder import Store, StrPath

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource


def open_source(
    name: str, store: Store | StrPath | None = None, *, web: WebOptions | None = None, offline: bool = False
) -> Collection | WebSource:
    """`sample`, a name given to `index`, or a web source."""
    store = Store.of(store)
    if name in WEB_SOURCES:
        from phraselens.sources.web.source import WebSource

        return WebSource(name, store, web or WebOptions(), offline)
    return open_collection(name, store)


def open_collection(name: str, store: Store) -> Collection:
    if name == SAMPLE:
        from phraselens.sources.sample import ensure_sample

        ensure_sample(store)
    collections = store.collections()
    if name not in collections:
        known = ", ".join(dict.fromkeys([*collections, SAMPLE, *WEB_SOURCES]))
        raise UsageError(
            f"There is no source {name!r} in {store.path}. Use one of {known}, "
            "or make one with `phraselens index PATH --name NAME`."
        )
    return Collection(name, collections[name], store)
