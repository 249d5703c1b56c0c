"""What this machine and a store hold."""

from pathlib import Path
from typing import Any

from phraselens.defaults import CLIP_MODEL, MODEL, SAMPLE, VERSION, WEB_SOURCES
from phraselens.errors import PhraselensError
from phraselens.store import Store, StrPath
from phraselens.store.database import FORMAT_VERSION
from phraselens.workspace import Workspace


def info(store: Store | StrPath | None = None) -> dict[str, Any]:
    """Devices, models, sources and the store's size."""
    from phraselens_models.backends.devices import available_devices, best_precision, unusable_devices

    store = Store.of(store)
    tables = ("labels", "embeddings", "searches", "downloads")
    workspace = Workspace(store, offline=True)
    abouts = {name: _about(name, folder, workspace) for name, folder in store.collections().items() if folder.exists()}
    return {
        "version": VERSION,
        "devices": {name: f"{kind}, {best_precision(name)}" for name, kind in available_devices().items()},
        "unusable_devices": unusable_devices(),
        "models": {
            "default": MODEL,
            "default_clip": CLIP_MODEL,
            "unpacked": sorted(path.name.replace("--", "/") for path in store.path.glob("models/[!.]*")),
        },
        "sources": list(dict.fromkeys([SAMPLE, *abouts, *WEB_SOURCES])),
        "collections": abouts,
        "web": {name: {"kind": "web", "searches": count} for name, count in store.searches_by_source().items()},
        "store": {
            "path": str(store.path),
            "format": FORMAT_VERSION,
            "bytes": _bytes_in(store.path),
            **{table: store.count(table) for table in tables},
        },
    }


def _about(name: str, folder: Path, workspace: Workspace) -> dict[str, Any]:
    try:
        collection = workspace.collection(name)
    except PhraselensError:
        return {"kind": "damaged", "bytes": _bytes_in(folder), "up_to_date": False}
    sizes = {key: collection.about[key] for key in ("path", "images", "captions")} | {"bytes": _bytes_in(folder)}
    return {"kind": collection.kind, **sizes, "up_to_date": collection.is_up_to_date()}


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
