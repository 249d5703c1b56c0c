"""Writing the index of a collection's captions, or of a corpus."""

import hashlib
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import compress, count
from pathlib import Path
from typing import IO, Any

import numpy as np

from phraselens.contracts import Location
from phraselens.sources.collection.index_files import write_about
from phraselens.sources.collection.phrase_tree import build_tree
from phraselens.store.image_list import write_image_list
from phraselens.text import STOP
from phraselens_models.streams import batched, map_ahead

_END = "\0"  # of a caption; never a word


def write_index(
    folder: Path,
    captions: Iterable[tuple[Location | None, str]],
    about: dict[str, Any],
    on_blank: Callable[[Location], object] = lambda location: None,
) -> dict[str, Any]:
    """Index pairs of an image and words with spaces between them. Gives `about` with the counts and a digest.

    A corpus has None for each image. `on_blank` hears of each image that has no words in any caption.
    """
    vocabulary: dict[str, int] = defaultdict(count(1).__next__, {_END: 0})
    numbers = array("I")
    with tempfile.TemporaryFile(dir=folder) as spool, ThreadPoolExecutor(1) as pool:
        images = _Images(spool)
        for words, places in map_ahead(pool, _distinct_words, map(images.take, batched(captions, 8192)), 2):
            numbers.frombytes(np.array([*map(vocabulary.__getitem__, words)], "I")[places].tobytes())
        owners, image_count = images.write(folder / "images.sqlite")
    for location in images.without_words():
        on_blank(location)
    words_file, stop = "\n".join(vocabulary).removeprefix(_END).encode(), vocabulary.get(STOP)
    del vocabulary, images
    tokens = np.asarray(numbers, "<u4")
    (folder / "vocabulary.txt").write_bytes(words_file)
    np.save(folder / "tokens.npy", tokens)
    np.save(folder / "owners.npy", owners)
    (folder / "tree").mkdir()
    build_tree(tokens, owners, stop).save(folder / "tree")
    digest = hashlib.sha256(words_file)
    digest.update(tokens.data)
    digest.update(owners.data)
    return write_about(folder, about | {"images": image_count, "captions": len(owners), "digest": digest.hexdigest()})


def _distinct_words(captions: list[str]) -> tuple[list[str], np.ndarray]:
    """The words of these captions and their ends, each once, and which of them stands at each place."""
    import pyarrow as pa
    import pyarrow.compute as pc

    listed = pc.split_pattern(pa.array([f" {_END} ".join([*captions, ""])], pa.large_string()), " ").flatten()
    encoded = listed.filter(pc.binary_length(listed).cast(pa.bool_())).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


class _Images:
    """The image of each run of captions. They wait in a file, and memory holds only a 64-bit hash of each."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._hashes, self._runs = spool, array("q"), array("i")
        self._blank: dict[Location, None] = {}

    def take(self, captions: list[tuple[Location | None, str]]) -> list[str]:
        """Note the images of these captions, and give those that have words."""
        texts, images, previous, run = [], [], None, len(self._hashes) - 1
        for location, words in captions:
            if not words or words.isspace():
                self._blank.update({location: None} if location else {})
                continue
            if location is not previous and location:
                images.append(location)
                previous, run = location, run + 1
            self._runs.append(run)
            texts.append(words)
        self._hashes.extend(map(hash, images))
        pickle.dump([*map(tuple, images)], self._spool)
        return texts

    def write(self, path: Path) -> tuple[np.ndarray, int]:
        """Number the images in the order in which they first came. Gives each caption's, and their count."""
        _, firsts, same = np.unique(self._hashes, return_index=True, return_inverse=True)
        is_first = np.zeros(len(same), bool)
        is_first[firsts] = True
        write_image_list(path, compress(self._spooled(), is_first))
        numbers = (is_first.cumsum() - 1).astype("<u4")[firsts][same]
        return numbers[np.asarray(self._runs)] if len(firsts) else np.zeros(len(self._runs), "<u4"), len(firsts)

    def without_words(self) -> Iterator[Location]:
        return compress(self._blank, np.isin(np.array([*map(hash, self._blank)], int), self._hashes, invert=True))

    def _spooled(self) -> Iterator[tuple[Any, ...]]:
        end = self._spool.tell()
        self._spool.seek(0)
        while self._spool.tell() < end:
            yield from pickle.load(self._spool)
