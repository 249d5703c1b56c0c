"""A collection's index on disk: putting one in place in a single step, and removing it.

The folder holds `about.json` and `images.sqlite`. Captions are `vocabulary.txt`, `tokens.npy` (word numbers, with a 0
after each caption, and a full stop between its sentences), `owners.npy` (each caption's image) and `tree/`, which is
made from those. For a search by content, it holds what `content/vectors.py` writes.
"""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from phraselens.defaults import SAMPLE, WEB_SOURCES
from phraselens.errors import UsageError
from phraselens.store import Store


def check_name(name: str) -> None:
    if name in (*WEB_SOURCES, SAMPLE) or not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot name a collection. Use up to 64 letters, digits, dots and dashes, "
            f"and none of: {', '.join((SAMPLE, *WEB_SOURCES))}."
        )


def read_about(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "about.json").read_bytes())


@contextmanager
def new_index(store: Store, name: str) -> Iterator[Path]:
    """A folder to write an index in, which takes over the name if the block ends well."""
    parent = store.path / "collections"
    parent.mkdir(exist_ok=True)
    folder = parent / f"{name}@{secrets.token_hex(6)}"
    with FileLock(parent / f".{name}.lock"):
        try:
            folder.mkdir()
            yield folder
            for path in folder.rglob("*"):
                if path.is_file():
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
            store.name_collection(name, folder)
        finally:
            current = store.collections().get(name)
            for other in parent.glob(f"{name}@*"):  # the old index, and what killed runs left
                if other != current:
                    shutil.rmtree(other, ignore_errors=True)


def caption_tables(*stores: Path) -> Iterator[str]:
    """The captions files of all the collections in these stores' folders."""
    for folder in (folder for store in stores for folder in store.glob("collections/*@*")):
        with suppress(OSError, ValueError):  # it is being written
            yield from read_about(folder).get("tables", ())


def clear_folder(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def remove_index(store: Store, name: str) -> None:
    parent = store.path / "collections"
    with FileLock(parent / f".{name}.lock"):
        store.forget_collection(name)
        for folder in parent.glob(f"{name}@*"):
            shutil.rmtree(folder, ignore_errors=True)


def write_about(folder: Path, about: dict[str, Any]) -> dict[str, Any]:
    (folder / "about.json").write_text(json.dumps(about))
    return about
