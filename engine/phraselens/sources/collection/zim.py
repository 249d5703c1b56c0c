"""The pictures of a ZIM file, such as Kiwix's Wikipedia, under the words that its articles give them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.sources.collection.archives import Entry
from phraselens.sources.collection.articles import figures_of, file_title, is_large
from phraselens.sources.files import version_of
from phraselens.sources.members import open_zim

_NONE = -1


def in_zim(folder: Path, name: str) -> Iterator[Entry]:
    """It streams. All that it keeps is five bytes for each entry of the file."""
    path = folder / name
    try:
        yield from _Reading(open_zim(str(path)), name, version_of(path.stat())).entries()
    except RuntimeError as error:
        cause = str(error).strip(". \n").partition("\n")[0]
        raise UsageError(f"{path} is cut off, damaged or not a ZIM file ({cause}). Download it again.") from error


class _Reading:
    def __init__(self, archive: Any, name: str, version: str) -> None:
        self.archive, self.name, self.version = archive, name, version
        self.leads = np.full(archive.entry_count, _NONE, np.int32)  # each article's first picture
        self.is_named = np.zeros(archive.entry_count, bool)

    def entries(self) -> Iterator[Entry]:
        for entry in self._all():
            if not entry.is_redirect and (item := entry.get_item()).mimetype.startswith("text/html"):
                yield from self._in_article(item)
        for entry in self._all():
            if entry.is_redirect and entry.title != entry.path and (lead := self._lead_behind(entry)) != _NONE:
                yield self._location(self.archive._get_entry_by_id(lead).get_item()), entry.title

    def _all(self) -> Iterator[Any]:
        return map(self.archive._get_entry_by_id, range(self.archive.entry_count))  # libzim has no other way

    def _in_article(self, article: Any) -> Iterator[Entry]:
        for figure in figures_of(bytes(article.content), article.path, article.title):
            try:
                image = self.archive.get_entry_by_path(figure.path).get_item()
            except KeyError:  # it was left out of this edition
                continue
            is_bitmap = image.mimetype.startswith("image/") and "svg" not in image.mimetype
            if not is_bitmap or not (figure.has_size or is_large(bytes(image.content))):
                continue
            texts = [*figure.texts]
            if figure.may_lead and self.leads[article._index] == _NONE:
                self.leads[article._index] = image._index
                texts.insert(0, article.title if article.title != article.path else file_title(article.path))
            if not self.is_named[image._index]:
                self.is_named[image._index] = True
                texts.append(file_title(image.path))
            location = self._location(image)
            yield from ((location, text) for text in {text.casefold(): text for text in texts if text}.values())

    def _lead_behind(self, redirect: Any) -> int:
        with suppress(RuntimeError, IndexError):  # redirects can go in a circle
            return int(self.leads[redirect.get_item()._index])
        return _NONE

    def _location(self, image: Any) -> Location:
        return Location(self.name, image.path, image._index, image.size, self.version)
