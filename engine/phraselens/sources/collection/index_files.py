"""A collection's index on disk: writing one, and putting it in place in a single step.

The folder holds `phrases/` (tantivy), `images.sqlite`, `about.json`, and the captions as `vocabulary.txt`,
`tokens.npy` (word numbers, with a 0 after each caption, and a full stop between its sentences)
and `owners.npy` (each caption's image).
"""

import hashlib
import json
import os
import re
import secrets
import shutil
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import tantivy
from filelock import FileLock

from phraselens.contracts import Location
from phraselens.defaults import SAMPLE, WEB_SOURCES
from phraselens.errors import PhraselensError, UsageError
from phraselens.store import Store
from phraselens.store.image_list import write_image_list
from phraselens.text import STOP

PLACE_BITS = 40  # a caption's rank is its length in words, above its place in the collection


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


def write_index(
    folder: Path, captions: Iterable[tuple[Location, Sequence[str]]], about: dict[str, Any]
) -> dict[str, Any]:
    """Index (image, words) pairs. Returns `about` with the counts and a digest of the captions."""
    schema = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="whitespace")
    (folder / "phrases").mkdir()
    index = tantivy.Index(schema.add_unsigned_field("rank", fast=True).build(), str(folder / "phrases"))
    writer = index.writer(heap_size=400_000_000, num_threads=1)
    images: dict[Location, int] = defaultdict(count().__next__)
    vocabulary: dict[str, int] = defaultdict(count(1).__next__)
    tokens, owners = array("I"), array("I")
    try:
        for place, (location, words) in enumerate(captions):
            document = tantivy.Document()
            document.add_text("words", " ".join(words))
            document.add_unsigned("rank", (len(words) - words.count(STOP)) << PLACE_BITS | place)
            writer.add_document(document)
            owners.append(images[location])
            tokens.extend(map(vocabulary.__getitem__, words))
            tokens.append(0)
        writer.commit()
        writer.wait_merging_threads()
        write_image_list(folder / "images.sqlite", images)
    except ValueError as error:  # tantivy reports I/O errors as ValueError
        raise PhraselensError(f"Cannot write the index ({error}). If the disk is full, free some space.") from error
    words_file = "\n".join(["", *vocabulary]).encode()
    (folder / "vocabulary.txt").write_bytes(words_file)
    np.save(folder / "tokens.npy", np.asarray(tokens, "<u4"))
    np.save(folder / "owners.npy", np.asarray(owners, "<u4"))
    digest = hashlib.sha256(words_file + tokens.tobytes() + owners.tobytes()).hexdigest()
    about = about | {"images": len(images), "captions": len(owners), "digest": digest}
    (folder / "about.json").write_text(json.dumps(about))
    return about
