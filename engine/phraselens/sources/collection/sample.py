"""A small built-in collection. It shows the mechanism and is no measure of quality."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path

from filelock import FileLock

from phraselens.contracts import Location
from phraselens.defaults import SAMPLE
from phraselens.sources.collection.captions import read_captions
from phraselens.sources.collection.index_files import new_index
from phraselens.sources.collection.writing import write_index
from phraselens.store import Store
from phraselens.text import spaced_words
from phraselens_models.images.photos import crops


def ensure_sample(store: Store) -> None:
    if SAMPLE not in store.collections():
        with FileLock(store.path / ".sample.lock"):  # a second build would remove the index that the first is using
            if SAMPLE not in store.collections():
                _build(store)


def _build(store: Store) -> None:
    """One caption a crop. The name of the thing recurs within a photo; the words around it recur across photos."""
    captions = []
    for filename, rows in groupby(read_captions(Path(__file__).with_suffix(".csv"), None, "utf-8"), itemgetter(1)):
        texts = [text for _, _, text in rows]
        for number, (data, text) in enumerate(zip(crops(filename, len(texts)), texts, strict=True), 1):
            name = f"{SAMPLE}/{filename.partition('.')[0]}-{number}.jpg"
            captions.append((Location(name, version=store.add_image(data)), spaced_words(text)))
    with new_index(store, SAMPLE) as folder:
        write_index(folder, captions, {"path": None, "folder": None})
