"""Phrase search over an indexed collection."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import tantivy

from phraselens.errors import PhraselensError
from phraselens.sources import image_files
from phraselens.sources.base import NO_HITS, Hits
from phraselens.sources.image_files import Identity, Location
from phraselens.sources.index_files import PLACE_BITS, read_about
from phraselens.sources.statistics import WordStatistics, seeded_sample
from phraselens.store import Store
from phraselens.store.database import Database
from phraselens_models import Failure, Picture, Undecodable
from phraselens_models.streams import batched

log = logging.getLogger("phraselens")
SAMPLE_IMAGES = 256
_PLACE = (1 << PLACE_BITS) - 1
_ASCENDING, _phrase_query = tantivy.Order.Asc, tantivy.Query.phrase_query  # looked up once, for the hot loop


class Collection:
    """An image ranks by its shortest matching caption, then by that caption's place.

    A collection that came in a pack has no folder: its images lie in the store, named by `Location.version`.
    """

    def __init__(self, name: str, folder: Path, store: Store) -> None:
        self.name, self.store = name, store
        try:  # everything is opened now, so that indexing again cannot pull a file from under this run
            self.about = read_about(folder)
            index = tantivy.Index.open(str(folder / "phrases"))
            self._tokens = np.load(folder / "tokens.npy", mmap_mode="r")
            self._owners = memoryview(np.load(folder / "owners.npy", mmap_mode="r"))
            self._vocabulary = np.memmap(folder / "vocabulary.txt", mode="r")
        except (OSError, ValueError) as error:
            raise PhraselensError(
                f"The index of {name!r} is damaged ({error}). Run `phraselens index` again."
            ) from error
        self._schema, self._searcher = index.schema, index.searcher()
        self._images = Database(folder / "images.sqlite", frozen=True)
        self._identities: dict[int, Identity] = {}
        self._locations: dict[str, Location] = {}

    def forget(self) -> None:
        """Drop what is known of the files, so that the next search looks at them afresh."""
        self._identities = {}

    def search(self, phrases: Sequence[str], depth: int) -> list[Hits | Failure]:
        ranked = [self._rank(phrase, depth) for phrase in phrases]
        self._learn({image for images, _ in ranked for image in images})
        identities = self._identities
        answers: list[Hits | Failure] = []
        for phrase, (images, matches) in zip(phrases, ranked, strict=True):
            if not matches:
                answers.append(NO_HITS)
            elif len(found := {sha: None for image in images if type(sha := identities[image]) is str}) == len(images):
                answers.append(Hits(tuple(found), matches))
            else:
                answers.append(self._search_carefully(phrase, depth))
        return answers

    def read(self, image: str) -> Picture | Failure:
        location = self._locations.get(image)
        return self.read_at(location) if location else Failure(f"{self.name} has no image {image}")

    def read_at(self, location: Location) -> Picture | Failure:
        if self.about["folder"]:
            return image_files.read(location)
        picture = self.store.read_image(location.version)
        return picture if isinstance(picture, Failure) else picture._replace(origin=str(location))

    def place(self, image: str) -> Location:
        """A sort key that keeps the images of one container file together."""
        return self._locations[image]

    def _rank(self, phrase: str, depth: int) -> tuple[Sequence[int], int]:
        """The numbers of the top `depth` images, and how many captions match."""
        words: list[str | tuple[int, str]] = phrase.split(" ")  # type: ignore[assignment]
        if len(words) > 1:
            query = _phrase_query(self._schema, "words", words)
        else:
            query = tantivy.Query.term_query(self._schema, "words", phrase, "basic")
        owners, limit = self._owners, depth + depth // 2
        while True:
            result = self._searcher.search(query, limit, True, "rank", 0, _ASCENDING)
            if not (matches := result.count):  # type: ignore[attr-defined]
                return (), 0
            images = list({owners[rank & _PLACE]: None for rank, _ in result.hits})
            if len(images) >= depth or matches <= limit:
                return images[:depth], matches
            limit *= 3

    def _search_carefully(self, phrase: str, depth: int) -> Hits | Failure:
        """The search for a phrase whose top images include a repeat, an oversized file or a failure."""
        reach = depth
        while True:
            images, matches = self._rank(phrase, reach)
            self._learn(images)
            found: dict[str, None] = {}
            for identity in map(self._identities.__getitem__, images):
                if isinstance(identity, Failure):
                    return identity
                if isinstance(identity, str):
                    found[identity] = None
                if len(found) == depth:
                    break
            if len(found) == depth or len(images) < reach:
                return Hits(tuple(found), matches)
            reach *= 2

    def _learn(self, images: Iterable[int]) -> None:
        if not (new := [image for image in images if image not in self._identities]):
            return
        located = dict(self._located(self._images.rows_among("SELECT * FROM images WHERE id IN", (), new)))
        for (image, location), identity in zip(located.items(), self.identify(list(located.values())), strict=True):
            self._identities[image] = identity
            if isinstance(identity, str):
                self._locations[identity] = location
            elif isinstance(identity, Undecodable):
                log.warning("Skipped %s: %s.", location, identity.reason)

    def identify(self, locations: Sequence[Location]) -> list[Identity]:
        if self.about["folder"]:
            return image_files.identify(locations, self.store)
        return [location.version or Undecodable("too large to be packed") for location in locations]

    def locations(self) -> Iterator[Location]:
        """Every image, in the order of the collection."""
        return (location for _, location in self._located(self._images.scan("SELECT * FROM images ORDER BY id")))

    def identified(self) -> Iterator[tuple[Location, Identity]]:
        for batch in batched(self.locations(), 4096):
            yield from zip(batch, self.identify(batch), strict=True)

    def origins(self) -> Iterator[str]:
        return map(str, self.locations())

    def _located(self, rows: Iterable[tuple[int, bytes, bytes, int, int, str]]) -> Iterator[tuple[int, Location]]:
        prefix = f"{self.about['folder']}/" if self.about["folder"] else ""
        for number, path, member, offset, length, version in rows:
            yield number, Location(prefix + os.fsdecode(path), os.fsdecode(member), offset, length, version)

    def captions(self) -> Iterator[tuple[int, list[str]]]:
        """Each caption's image number and words."""
        words, start = self._words(), 0
        for owner, end in zip(self._owners, map(int, np.flatnonzero(self._tokens == 0)), strict=True):
            yield owner, [words[token] for token in self._tokens[start:end].tolist()]
            start = end + 1

    def _words(self) -> list[str]:
        return self._vocabulary.tobytes().decode().split("\n")

    @cached_property
    def statistics(self) -> WordStatistics:
        return WordStatistics(self._words(), np.asarray(self._tokens))

    def sample(self) -> list[str | Failure]:
        images = seeded_sample(self.about["images"], SAMPLE_IMAGES).tolist()
        self._learn(images)
        return [found for image in images if not isinstance(found := self._identities[image], Undecodable)]
