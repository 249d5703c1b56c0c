"""Merging one store into another."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from phraselens.contracts import ImageRef
from phraselens.defaults import SAMPLE
from phraselens.errors import UsageError
from phraselens.sources.collection.index_files import new_index
from phraselens.sources.collection.search import Collection
from phraselens.store import Store
from phraselens.workspace import Workspace
from phraselens_models.files import sha256_of, whole_file


def join_store(other: Store, store: Store, move: bool = False) -> None:
    """Add all of `other` to `store`. Conflicts are found first, and files arrive before the rows that name them."""
    here, there = (Workspace(side, offline=True) for side in (store, other))
    collections = {name: folder for name, folder in other.collections().items() if _is_new(name, here, there)}
    models = [path for path in _files(other.path / "models") if not path.parent.name.startswith(".")]
    for path in models:
        present = store.path / path.relative_to(other.path)
        if present.exists() and store.digest(present) != sha256_of(path):
            raise UsageError(
                f"{present.parent} holds another model of the same name. Remove it, or use another --store."
            )
    for path in (*_files(other.path / "images"), *models):
        _bring(path, store.path / path.relative_to(other.path), move)
    for table in ("labels", "embeddings", "undecodable", "digests", "downloads", "searches"):
        store.add_rows(table, other.rows(table))
    for name, folder in collections.items():
        with new_index(store, name) as target:
            shutil.copytree(folder, target, dirs_exist_ok=True)


def _is_new(name: str, here: Workspace, there: Workspace) -> bool:
    if name not in here.store.collections():
        return True
    ours = here.collection(name)
    theirs = there.collection(name)
    if ours.about == theirs.about and [at[:5] for at in ours.images] == [at[:5] for at in theirs.images]:
        return False
    if ours.about["digest"] == theirs.about["digest"] and _hashes(ours) == _hashes(theirs):
        return False
    if name == SAMPLE:  # its crops can differ by a byte between JPEG libraries, and it is no user's data
        return True
    raise UsageError(f"{here.store.path} already has another collection called {name!r}. Use another --store.")


def _hashes(collection: Collection) -> list[object]:
    return [image.sha256 if isinstance(image, ImageRef) else image for _, image in collection.identified()]


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.glob("*/*") if not path.name.startswith("."))


def _bring(path: Path, target: Path, move: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if move:
        path.replace(target)
    elif not target.exists():
        with path.open("rb") as file, whole_file(target, sweep=False) as copy:
            shutil.copyfileobj(file, copy)
