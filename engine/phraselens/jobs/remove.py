"""Dropping a source from a store."""

from phraselens.defaults import WEB_SOURCES
from phraselens.errors import UsageError, did_you_mean
from phraselens.sources.collection.index_files import remove_index
from phraselens.store import Store, StrPath
from phraselens.store.image_list import ImageList
from phraselens.store.searches import SearchTable


def remove(name: str, *, store: Store | StrPath | None = None) -> None:
    """Drop a collection's index or a web source's searches, with the images that the store held for it alone.

    A collection's own files are never touched. Labels and embeddings stay, so indexing it again is quick.
    """
    store = Store.of(store)
    folder = store.collections().get(name)
    if not folder and name not in WEB_SOURCES:
        advice = f"{did_you_mean(name, store.collections())}`phraselens info` lists them."
        raise UsageError(f"There is no source {name!r} in {store.path}. {advice}")
    if folder and folder.parents[1] != store.path:
        raise UsageError(f"{name} is in the base store, which is never written. Give that folder as --store.")
    held = _stored_images(name, store)
    remove_index(store, name) if folder else store.forget_searches(name)
    for other in (*store.collections(), *WEB_SOURCES) if held else ():
        held -= _stored_images(other, store)
    store.remove_images(held)


def _stored_images(name: str, store: Store) -> set[str]:
    if name in WEB_SOURCES:
        return {hit["sha256"] for search in SearchTable(store, name) for hit in search.hits}
    if not (listed := store.collections()[name] / "images.sqlite").exists():
        return set()
    return {version for _, version in ImageList(listed, "").files() if ":" not in version}
