"""The pictures of a page: each image once, as a small embedded thumbnail."""

import base64
import io
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from phraselens.records import Concept, Result
from phraselens.sources.base import WEB_SOURCES, Source
from phraselens.sources.collection import Collection
from phraselens.sources.registry import open_collection
from phraselens.store import Store
from phraselens.text import segment
from phraselens_models import Failure, Picture, Undecodable
from phraselens_models.decoding import decode
from phraselens_models.streams import usable_cores

_SIDE = 128
_SPARE_HITS = 10  # the run may have passed over images that do not decode


class Gallery:
    """Numbers images as a page names them. `read` is called only when the page is written."""

    def __init__(self, read: Callable[[str], Picture | Failure]) -> None:
        self.read = read
        self.numbers: dict[str, int] = {}
        self.missing = 0

    def number(self, image: str) -> int:
        return self.numbers.setdefault(image, len(self.numbers))

    def note(self, result: Result, concept: Concept) -> None:
        """Told of each concept before its images are numbered."""

    def credits(self) -> dict[str, dict[str, Any]]:
        return {}

    def entries(self) -> list[dict[str, Any]]:
        credits = self.credits()
        with ThreadPoolExecutor(usable_cores()) as pool:
            entries = list(pool.map(self._entry, self.numbers))
        self.missing = sum("src" not in entry for entry in entries)
        return [entry | credits.get(image, {}) for image, entry in zip(self.numbers, entries, strict=True)]

    def _entry(self, image: str) -> dict[str, Any]:
        picture = self.read(image)
        if isinstance(picture, Failure) or isinstance(decoded := decode(picture.data, _SIDE), Undecodable):
            return {}
        decoded.thumbnail((_SIDE, _SIDE))
        buffer = io.BytesIO()
        decoded.save(buffer, "WEBP", quality=60, method=1, exif=b"", icc_profile=b"", xmp=b"")
        # Only the file's name: a page gets shared, and a path says more about its author than it should.
        name = picture.origin.replace("\\", "/").rpartition("/")[2]
        return {"src": f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}", "title": name}


class _CollectionGallery(Gallery):
    """Results name images by hash, which an index does not know, so their phrases are searched again."""

    def __init__(self, collection: Collection) -> None:
        super().__init__(collection.read)
        self.collection = collection
        self.phrases: dict[str, int] = {}

    def note(self, result: Result, concept: Concept) -> None:
        if not all(image in self.numbers for image in concept.images):
            _, words, starts, _ = segment(result.text)
            inside = (word for word, start in zip(words, starts, strict=True) if concept.start <= start < concept.end)
            self.phrases[" ".join(inside)] = len(concept.images)

    def entries(self) -> list[dict[str, Any]]:
        self.collection.search(list(self.phrases), max(self.phrases.values(), default=0) + _SPARE_HITS)
        return super().entries()


class _WebGallery(Gallery):
    def __init__(self, name: str, store: Store) -> None:
        super().__init__(store.read_image)
        self.name, self.store = name, store

    def credits(self) -> dict[str, dict[str, Any]]:
        query = "SELECT hits FROM searches WHERE source = ?"
        searches: Iterable[Any] = (row for layer in self.store.layers for row in layer.scan(query, [self.name]))
        return {
            hit["sha256"]: {"title": hit["title"], "link": hit["page"] or hit["url"], "licence": hit["licence"]}
            for (hits,) in searches
            for hit in json.loads(hits)
            if hit["sha256"] in self.numbers
        }


def gallery_of(source: Source | str, store: Store) -> Gallery:
    name = source if isinstance(source, str) else getattr(source, "name", None)
    if name in WEB_SOURCES:
        return _WebGallery(name, store)
    source = open_collection(source, store) if isinstance(source, str) else source
    return _CollectionGallery(source) if isinstance(source, Collection) else Gallery(source.read)
