"""Searching an indexed collection."""

import hashlib
import logging
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import ClassVar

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
from phraselens.sources.collection.corpus import corpus_files
from phraselens.sources.collection.freshness import captions_changed, files_changed, read_record, versions_of
from phraselens.sources.collection.index_files import read_about
from phraselens.sources.collection.phrase_index import NO_RANKING, PhraseIndex, Ranking
from phraselens.sources.files import Identity
from phraselens.store import Store
from phraselens.store.image_list import ImageList
from phraselens_models.streams import batched

log = logging.getLogger("phraselens")


class Collection(BuiltInSource):
    """Images in place, with an index. One that came in a pack has no folder: `Location.version` names its images."""

    kind: ClassVar[str]

    def __init__(self, name: str, folder: Path, store: Store) -> None:
        self.name, self.store, self._folder = name, store, folder
        with damage_explained(name):  # all is opened now, so that indexing again cannot pull a file from under this run
            self.about, self._record = read_about(folder), read_record(folder)
            self.prefix = f"{self.about['folder']}/" if self.about["folder"] else ""
            self.images = ImageList(folder / "images.sqlite", self.prefix)
            traits = SourceTraits(name, origins=lambda: map(str, self.images), version=self._version)
            self.traits = self._open(folder, traits)

    @abstractmethod
    def _open(self, folder: Path, traits: SourceTraits) -> SourceTraits:
        """Open what this kind searches, and add to the traits what it can do."""

    @abstractmethod
    def rank(self, phrases: Sequence[str], depth: int) -> list[Ranking]: ...

    def start(self) -> Search:
        if stale := self.staleness():
            return lambda phrases, _: [stale] * len(phrases)
        return _Run(self).search

    def _version(self) -> str:
        """What was indexed. Hashing every image would take each shard too long, so a file goes by its size.

        Of a collection that came in a pack, the index has the hashes themselves.
        """
        digest = hashlib.sha256(self.about["digest"].encode())
        for _, version in self.images.files():
            size_or_hash = version.partition(":")[0]
            digest.update(f"{size_or_hash} ".encode())
        return digest.hexdigest()

    def staleness(self) -> Failure | None:
        """A reader keeps the index that it opened, so it is not stale once a newer one has replaced that."""
        is_changed = self._record and captions_changed(self._record, self.store)
        if is_changed and self.store.collections().get(self.name) == self._folder:
            return Failure(f"the captions of {self.name} have changed; run `phraselens index` again")
        return None

    def is_up_to_date(self) -> bool | None:
        """None where the index is too old to tell. It looks at every file."""
        changed = bool(self.prefix) and (bool(self.staleness()) or files_changed(self._record, self.images.files()))
        return None if changed is None else not changed

    def identify(self, locations: Sequence[Location], kept: files.Kept | None = None) -> list[Identity]:
        if self.prefix:
            return files.identify(locations, self.store, self.name, kept)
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


class CaptionedCollection(Collection):
    kind = "captions"

    def _open(self, folder: Path, traits: SourceTraits) -> SourceTraits:
        self.phrases = PhraseIndex(folder, is_writable=folder.parents[1] == self.store.path)
        self.captions, self.scenes = self.about["captions"], self.about["images"]
        return replace(traits, counts=[self])

    def rank(self, phrases: Sequence[str], depth: int) -> list[Ranking]:
        return self.phrases.rank(phrases, depth)

    def count(self, phrases: Sequence[str]) -> list[int]:
        return self.phrases.count(phrases)


class Corpus(CaptionedCollection):
    """Sentences without pictures, which give counts and no hits."""

    kind = "corpus"

    def _open(self, folder: Path, traits: SourceTraits) -> SourceTraits:
        return replace(super()._open(folder, traits), has_pictures=False)

    def rank(self, phrases: Sequence[str], depth: int) -> list[Ranking]:
        return [NO_RANKING] * len(phrases)

    def is_up_to_date(self) -> bool | None:
        return not self.about["path"] or versions_of(corpus_files(Path(self.about["path"]))) == self.about["versions"]


@contextmanager
def damage_explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError) as error:
        raise PhraselensError(f"The index of {name!r} is damaged ({error}). Run `phraselens index` again.") from error


class _Run:
    """The searches of one run, which looks at each file once."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.identities: dict[int, Identity] = {}
        self._hashes: set[str] = set()
        self._unusual: set[int] = set()  # those that cannot be used, or have the bytes of another

    def search(self, phrases: Sequence[str], depth: int) -> list[Found | Failure]:
        rankings = self.collection.rank(phrases, depth) if phrases else []
        self._identify(set(chain.from_iterable(numbers for numbers, _, _ in rankings)))
        return [
            self._distinct(phrase, depth, *ranking) if ranking[0] else NOT_FOUND
            for phrase, ranking in zip(phrases, rankings, strict=True)
        ]

    def _distinct(
        self, phrase: str, depth: int, numbers: Sequence[int], matches: int, likeness: float
    ) -> Found | Failure:
        """The top images, going further down the ranking past repeats and oversized files."""
        reach = depth
        if self._unusual.isdisjoint(numbers):
            return Found(tuple(map(self.identities.__getitem__, numbers)), matches, likeness)  # type: ignore[arg-type]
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
                return Found(tuple(found.values()), matches, likeness)
            reach *= 2
            [(numbers, _, _)] = self.collection.rank([phrase], reach)
            self._identify(numbers)

    def _identify(self, numbers: Iterable[int]) -> None:
        if new := [number for number in numbers if number not in self.identities]:
            located = self.collection.images.among("id", new)
            self.identities.update(zip(located, self.collection.identify(list(located.values())), strict=True))
            for number, location in located.items():
                if isinstance(image := self.identities[number], Undecodable):
                    log.warning("Skipped %s: %s.", location, image.reason)
                if isinstance(image, ImageRef) and image.sha256 not in self._hashes:
                    self._hashes.add(image.sha256)
                else:
                    self._unusual.add(number)
