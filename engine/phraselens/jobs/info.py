"""What this machine and a store hold."""

from typing import Any

from phraselens.defaults import CLIP_MODEL, MODEL, SAMPLE, VERSION, WEB_SOURCES
from phraselens.sources.collection.index_files import read_about
from phraselens.store import Store, StrPath
from phraselens.store.database import FORMAT_VERSION


def info(store: Store | StrPath | None = None) -> dict[str, Any]:
    """Devices, models, sources and the store's size."""
    from phraselens_models.backends.devices import available_devices, best_precision, unusable_devices

    store = Store.of(store)
    tables = ("labels", "embeddings", "searches", "downloads")
    abouts = {name: read_about(folder) for name, folder in store.collections().items() if folder.exists()}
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
        "collections": {
            name: {key: about[key] for key in ("path", "images", "captions")} for name, about in abouts.items()
        },
        "store": {
            "path": str(store.path),
            "format": FORMAT_VERSION,
            "bytes": sum(path.stat().st_size for path in store.path.rglob("*") if path.is_file()),
            **{table: store.count(table) for table in tables},
        },
    }
