"""What a store holds, and whether it is sound."""

import json
from collections.abc import Iterator
from typing import Any

from phraselens import __version__
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import PhraselensError
from phraselens.sources.base import SAMPLE, WEB_SOURCES
from phraselens.sources.collection import Collection
from phraselens.sources.index_files import read_about
from phraselens.store.database import FORMAT_VERSION
from phraselens.store.folder import Store, StrPath, is_sha256
from phraselens_models import Failure
from phraselens_models.weights import sha256_of


def info(store: Store | StrPath | None = None) -> dict[str, Any]:
    """Devices, models, sources and the store's size."""
    from phraselens_models.devices import available_devices, best_precision

    store = Store.of(store)
    tables = ("labels", "embeddings", "searches", "downloads")
    abouts = {name: read_about(folder) for name, folder in store.collections().items() if folder.exists()}
    return {
        "version": __version__,
        "devices": {name: f"{kind}, {best_precision(name)}" for name, kind in available_devices().items()},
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
            **{table: store.database.rows(f"SELECT count(*) FROM {table}")[0][0] for table in tables},
        },
    }


def verify(store: Store | StrPath | None = None) -> Iterator[str]:
    """Each problem in the store: its database, its images' hashes, and the files of its collections."""
    store = Store.of(store)
    yield from (f"database: {row}" for (row,) in store.database.rows("PRAGMA integrity_check") if row != "ok")
    for path in store.path.glob("images/*/*"):
        if is_sha256(path.name) and sha256_of(path) != path.name:
            yield f"{path} is damaged; unpack it again, or fetch it with --refresh"
    for source, query, hits in store.database.scan("SELECT source, query, hits FROM searches"):
        if not all(store.image_path(hit["sha256"]).exists() for hit in json.loads(hits)):
            yield f'an image of the {source} search "{query}" is missing; fetch it with --refresh'
    for name, folder in store.collections().items():
        try:
            collection = Collection(name, folder, store)
        except PhraselensError as error:
            yield str(error)
            continue
        for location, identity in collection.identified():
            if isinstance(identity, Failure):
                yield f"{name}: {identity.reason}"
            elif (
                not collection.about["folder"] and isinstance(identity, str) and not store.image_path(identity).exists()
            ):
                yield f"{name}: {location} is missing from the store; unpack it again"
