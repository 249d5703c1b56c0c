"""Reading a pack: everything is verified before the store changes."""

import base64
import hashlib
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from phraselens.contracts import Location
from phraselens.defaults import SAMPLE, WEB_SOURCES
from phraselens.errors import PhraselensError, UsageError, missing_file
from phraselens.sources.collection.index_files import check_name, new_index
from phraselens.sources.collection.writing import write_index
from phraselens.store import Store, StrPath
from phraselens.store.database import MalformedRow
from phraselens.store.searches import SearchTable, StoredSearch
from phraselens.transfer.joining import join_store
from phraselens.transfer.pack_format import (
    MANIFEST,
    MAX_MANIFEST_BYTES,
    MAX_PACK_BYTES,
    MAX_PACK_MEMBERS,
    MEMBER,
    PACK_VERSION,
    PackReport,
    table_of,
)
from phraselens_models.files import in_use, remove_abandoned

_DAMAGE = (zipfile.BadZipFile, EOFError, ValueError, LookupError, TypeError, RuntimeError, MalformedRow)


def unpack(file: StrPath, *, store: Store | StrPath | None = None) -> PackReport:
    """Merge a pack into a store. The newer search wins; another collection or model of the same name is refused."""
    store, path = Store.of(store), Path(file)
    if not path.is_file():
        raise missing_file(path)
    remove_abandoned(store.path, ".unpack-*")
    with ExitStack() as stack:
        # The pack becomes a store of its own first, on the same disk.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".unpack-", dir=store.path)))
        stack.enter_context(in_use(folder))
        staged = stack.enter_context(Store(folder))
        try:
            with zipfile.ZipFile(path) as archive:
                report = _stage(archive, staged)
        except _DAMAGE as error:
            raise UsageError(
                f"{path} is damaged or not a pack ({error}). Copy it again; nothing was changed."
            ) from error
        join_store(staged, store, move=True)
    return report


def _stage(archive: zipfile.ZipFile, staged: Store) -> PackReport:
    manifest = _manifest(archive)
    report, files = PackReport(**manifest["contents"]), manifest["files"]
    if (size := sum(size for _, size in files.values())) > shutil.disk_usage(staged.path).free:
        raise PhraselensError(
            f"The pack needs {size / 1e9:.1f} GB, more than is free at {staged.path.parent}. Make room."
        )
    for name, (sha256, _) in files.items():
        is_image = name.startswith("images/")
        target = staged.image_path(sha256) if is_image else staged.path / name
        if _extract(archive, name, target) != sha256 or (is_image and name != f"images/{sha256}"):
            raise ValueError(f"the checksum of {name} is wrong")
    _load_outcomes(staged)
    for number, source in enumerate(manifest.get("sources", [{"name": report.source}] if report.source else [])):
        if source["name"] in WEB_SOURCES:
            rows = _rows(staged, table_of("searches", number))
            SearchTable(staged, source["name"]).add_newer(_search(row, files) for row in rows)
        else:
            _load_collection(staged, source, number, files)
    return report


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_PACK_BYTES or len(members) > MAX_PACK_MEMBERS + 1:
        raise ValueError(f"it is over the limit of 1 TiB or {MAX_PACK_MEMBERS:,} files")
    if any(member.compress_type != zipfile.ZIP_STORED or member.header_offset < 0 for member in members):
        raise ValueError("it has been compressed or cut")
    if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise ValueError("its manifest is too large")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] not in range(1, PACK_VERSION + 1):
        raise UsageError(f"This pack has format {manifest['format']}. Upgrade phraselens to read it.")
    sizes = {member.filename: member.file_size for member in members if member.filename != MANIFEST}
    if stray := next((name for name in sizes if not MEMBER.fullmatch(name)), None):
        raise ValueError(f"it holds the forbidden path {stray!r}")
    if sizes != {name: size for name, (_, size) in dict(manifest["files"]).items()}:
        raise ValueError("its files are not those of its manifest")
    return manifest


def _extract(archive: zipfile.ZipFile, name: str, target: Path) -> str:
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with archive.open(name) as member, target.open("wb") as file:
        while piece := member.read(1 << 20):
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def _rows(staged: Store, table: str) -> Iterator[Any]:
    if not (path := staged.path / f"{table}.jsonl").exists():
        raise ValueError(f"it lacks {path.name}")
    with path.open("rb") as file:
        yield from map(json.loads, file)


def _load_outcomes(staged: Store) -> None:
    def keyed(table: str) -> Iterator[tuple[Any, ...]]:
        return ((key, bytes.fromhex(image), *rest) for key, image, *rest in _rows(staged, table))

    staged.add_rows("labels", ((*row, None, None)[:7] for row in keyed("labels")))
    staged.add_rows("embeddings", ((key, image, base64.b64decode(data)) for key, image, data in keyed("embeddings")))
    staged.add_rows("undecodable", keyed("undecodable"))


def _packed(image: str, files: dict[str, Any]) -> str:
    if f"images/{image}" not in files:
        raise ValueError(f"it names the image {image!r} without holding it")
    return image


def _search(row: list[Any], files: dict[str, Any]) -> StoredSearch:
    search = StoredSearch(*row)
    for hit in search.hits:
        _packed(hit["sha256"], files), hit["url"], hit["title"], hit["page"], hit["licence"]
    return search


def _load_collection(staged: Store, source: dict[str, str], number: int, files: dict[str, Any]) -> None:
    if source["name"] != SAMPLE:
        check_name(source["name"])
    names = _rows(staged, table_of("image_names", number))
    images = [Location(path, version=image and _packed(image, files)) for path, image in names]
    about = {"path": None, "folder": None} | {key: str(source[key]) for key in ("kind", "weights") if key in source}
    with new_index(staged, source["name"]) as folder:
        if about.get("kind") == "content":
            from phraselens.sources.content.writing import write_content_index

            vectors = (np.frombuffer(base64.b64decode(x), "<f2") for (x,) in _rows(staged, table_of("vectors", number)))
            about = write_content_index(folder, zip(images, (at.version for at in images), vectors, strict=True), about)
        else:
            captions = _rows(staged, table_of("captions", number))
            about = write_index(
                folder, ((images[owner] if images else None, " ".join(words)) for owner, words in captions), about
            )
        if not about["captions" if about.get("kind") == "corpus" else "images"]:
            raise ValueError("its collection is empty")
