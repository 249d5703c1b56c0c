"""The pictures of a page: each image once, as a small embedded thumbnail."""

import base64
import io
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from phraselens.contracts import Failure, ImageRef, ImageSource, Read, Undecodable
from phraselens.sources.several import Several
from phraselens_models.images.decoding import decode
from phraselens_models.streams import usable_cores

_SIDE = 128


class Gallery:
    """Numbers images as a page names them. They are located and read only when the page is written."""

    def __init__(self, locate: Callable[[Iterable[str], str], Mapping[str, ImageRef]], read: Read) -> None:
        """`locate` is given hashes, and the name of the source that they are said to be from."""
        self.locate, self.read = locate, read
        self.numbers: dict[str, int] = {}
        self._by_source: dict[str, list[str]] = defaultdict(list)

    @classmethod
    def of(cls, source: ImageSource) -> Self:
        members = source.members if isinstance(source, Several) else {}  # or each would look for the others' images
        return cls(lambda hashes, name: members.get(name, source).locate(hashes), source.open)

    def number(self, image: str, source: str | None = None) -> int:
        if image not in self.numbers:
            self._by_source[source or ""].append(image)
        return self.numbers.setdefault(image, len(self.numbers))

    def entries(self) -> list[dict[str, Any]]:
        """An image that cannot be shown has an empty entry."""
        images = ChainMap(*(dict(self.locate(hashes, name)) for name, hashes in self._by_source.items()))
        with ThreadPoolExecutor(usable_cores()) as pool:
            return list(pool.map(lambda image: self._entry(images[image]) if image in images else {}, self.numbers))

    def _entry(self, image: ImageRef) -> dict[str, Any]:
        picture = self.read(image)
        if isinstance(picture, Failure) or isinstance(decoded := decode(picture.data, _SIDE), Undecodable):
            return {}
        decoded.thumbnail((_SIDE, _SIDE))
        buffer = io.BytesIO()
        decoded.save(buffer, "WEBP", quality=60, method=1, exif=b"", icc_profile=b"", xmp=b"")
        # Only the file's name: a page gets shared, and a path says more about its author than it should.
        name = picture.origin.replace("\\", "/").rpartition("/")[2]
        thumbnail = f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        link = image.page or (image.origin if "://" in image.origin else "")
        return {"src": thumbnail, "title": image.title or name, "link": link, "licence": image.licence}
