"""Phrase search over an indexed collection."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
import tantivy

from phraselens.contracts import (
    NOT_FOUND,
    Failure,
    Found,
    ImageRef,
    Location,
    Search,
    SourceTraits,
    Undecodable,
)
from phraselens.errors import PhraselensError
from phraselens.sources import files
from phraselens.sources.base import BuiltInSource
from phraselens.sources.collection.freshness import captions_changed, read_record
from phraselens.sources.collection.index_files import PLACE_BITS, read_about
from phraselens.sources.files import Identity
from phraselens.store import Store
from phraselens.store.image_list import ImageList
from phraselens_models.streams import batched

log = logging.getLogger("phraselens")
_PLACE = (1 << PLACE_BITS) - 1
_ASCENDING, _phrase_query = tantivy.Order.Asc, tantivy.Query.phrase_query  # looked up once, for the hot loop


class Collection(BuiltInSource):
    """An image ranks by its shortest matching caption, then by that caption's place.

    A collection that came in a pack has no folder: its images lie in the store, named by `Location.version`.
    """

    def __init__(self, name: str, folder: Path, store: Store) -> None:
        self.name, self.store, self._folder = name, store, folder
        try:  # everything is opened now, so that indexing again cannot pull a file from under this run
            self.about = read_about(folder)
            self._schema, self._searcher = _open_phrases(folder / "phrases", is_own=folder.parents[1] == store.path)
            self._record = read_record(folder)
            self._tokens = np.load(folder / "tokens.npy", mmap_mode="r")
            self._owners = memoryview(np.load(folder / "owners.npy", mmap_mode="r"))
            self._vocabulary = np.memmap(folder / "vocabulary.txt", mode="r")
        except (OSError, ValueError) as error:
            raise PhraselensError(
                f"The index of {name!r} is damaged ({error}). Run `phraselens index` again."
            ) from error
        self.captions, self.scenes = self.about["captions"], self.about["images"]
        self.prefix = f"{self.about['folder']}/" if self.about["folder"] else ""
        self.images = ImageList(folder / "images.sqlite", self.prefix)
        self.traits = SourceTraits(
            name,
            counts=self,
            origins=lambda: map(str, self.images),
            version=self.about["digest"],
        )

    def start(self) -> Search:
        if stale := self.staleness():
            return lambda phrases, _: [stale] * len(phrases)
        return _Run(self).search

    def staleness(self) -> Failure | None:
        """A reader keeps the index that it opened, so it is not stale once a newer one has replaced that."""
        is_changed = self._record and captions_changed(self._record, self.store)
        if is_changed and self.store.collections().get(self.name) == self._folder:
            return Failure(f"the captions of {self.name} have changed; run `phraselens index` again")
        return None

    def rank(self, phrase: str, depth: int) -> tuple[Sequence[int], int]:
        """The numbers of the top `depth` images, and how many captions match."""
        query, owners, limit = self._query(phrase), self._owners, depth + depth // 2
        while True:
            result = self._searcher.search(query, limit, True, "rank", 0, _ASCENDING)
            if not (matches := result.count):  # type: ignore[attr-defined]
                return (), 0
            images = tuple({owners[rank & _PLACE]: None for rank, _ in result.hits})
            if len(images) >= depth or matches <= limit:
                return images[:depth], matches
            limit *= 3

    def count(self, phrases: Sequence[str]) -> list[int]:
        return [self._searcher.search(self._query(phrase), 1, True, "rank").count for phrase in phrases]  # type: ignore[attr-defined]

    def _query(self, phrase: str) -> tantivy.Query:
        if " " in phrase:
            return _phrase_query(self._schema, "words", phrase.split(" "))  # type: ignore[arg-type]
        return tantivy.Query.term_query(self._schema, "words", phrase, "basic")

    def identify(self, locations: Sequence[Location]) -> list[Identity]:
        if self.prefix:
            return files.identify(locations, self.store, self.name)
        unpacked = Undecodable("too large to be packed")
        return [ImageRef(at.version, self.name, origin=str(at)) if at.version else unpacked for at in locations]

    def identified(self) -> Iterator[tuple[Location, Identity]]:
        """Every image, in the order of the collection."""
        for batch in batched(self.images, 4096):
            yield from zip(batch, self.identify(batch), strict=True)

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        """Looks first where the store has seen these hashes, and only then through the whole collection."""
        wanted, found = set(hashes), dict[str, ImageRef]()
        for batch in chain([self._likely_locations(wanted)], batched(self.images, 256)):
            for image in self.identify(batch):
                if isinstance(image, ImageRef) and image.sha256 in wanted:
                    found.setdefault(image.sha256, image)
            if len(found) == len(wanted):
                break
        return found

    def _likely_locations(self, hashes: set[str]) -> list[Location]:
        if not self.prefix:
            return list(self.images.among("version", hashes).values())
        places = set(self.store.places_of(hashes))
        paths = {place.partition(b"\0")[0].removeprefix(os.fsencode(self.prefix)) for place in places}
        return [at for at in self.images.among("path", paths).values() if files.place_of(at) in places]

    def caption_words(self) -> Iterator[tuple[int, list[str]]]:
        """Each caption's image number and words."""
        words, start = self._vocabulary.tobytes().decode().split("\n"), 0
        for owner, end in zip(self._owners, map(int, np.flatnonzero(self._tokens == 0)), strict=True):
            yield owner, [words[token] for token in self._tokens[start:end].tolist()]
            start = end + 1


def _open_phrases(folder: Path, is_own: bool) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """tantivy writes a lock file even to read, so a base store's index is opened through links elsewhere."""
    with ExitStack() as stack:
        if not is_own:
            links = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in folder.glob("[!.]*"):
                (links / file.name).symlink_to(file)
            folder = links
        index = tantivy.Index.open(str(folder))
        return index.schema, index.searcher()


class _Run:
    """The searches of one run, which looks at each file once."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.identities: dict[int, Identity] = {}

    def search(self, phrases: Sequence[str], depth: int) -> list[Found | Failure]:
        rank = self.collection.rank
        ranked = [rank(phrase, depth) for phrase in phrases]
        self._identify({number for numbers, _ in ranked for number in numbers})
        return [
            self._distinct(phrase, depth, numbers, matches) if matches else NOT_FOUND
            for phrase, (numbers, matches) in zip(phrases, ranked, strict=True)
        ]

    def _distinct(self, phrase: str, depth: int, numbers: Sequence[int], matches: int) -> Found | Failure:
        """The top images, going further down the ranking past repeats and oversized files."""
        reach = depth
        while True:
            found: dict[str, ImageRef] = {}
            for image in map(self.identities.__getitem__, numbers):
                if type(image) is ImageRef:
                    found.setdefault(image.sha256, image)
                    if len(found) == depth:
                        break
                elif type(image) is Failure:
                    return image
            if len(found) == depth or len(numbers) < reach:
                return Found(tuple(found.values()), matches)
            reach *= 2
            numbers, _ = self.collection.rank(phrase, reach)
            self._identify(numbers)

    def _identify(self, numbers: Iterable[int]) -> None:
        if new := [number for number in numbers if number not in self.identities]:
            located = self.collection.images.among("id", new)
            self.identities.update(zip(located, self.collection.identify(list(located.values())), strict=True))
            for number, location in located.items():
                if isinstance(image := self.identities[number], Undecodable):
                    log.warning("Skipped %s: %s.", location, image.reason)
