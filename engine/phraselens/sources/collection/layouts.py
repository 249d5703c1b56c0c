"""The ways a captioned collection can lie on disk. None reads an image's bytes."""

import hashlib
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.inputs.lines import input_error, read_lines, read_text, suffix_of
from phraselens.inputs.tables import read_rows
from phraselens.sources.collection.archives import ARCHIVES, Entry, in_archive, one_a_line, side_file_names
from phraselens.sources.collection.captions import read_captions
from phraselens.sources.collection.coco import coco_tables, split_folder
from phraselens.sources.collection.parquet import columns_of, in_parquet
from phraselens.sources.collection.zim import in_zim
from phraselens.sources.files import is_image_name, version_of, walk
from phraselens_models.images.decoding import IMAGE_SUFFIXES

METADATA = ("metadata.csv", "metadata.tsv", "metadata.jsonl", "metadata.parquet")
_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".txt", ".token")
_OTHER_IMAGES = (".heic", ".heif", ".jxl", ".jp2", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw")
_NAMES_NOTHING = re.compile(
    r"(train|training|val|valid|validation|test|testing|dev|images?|imgs?|data|dcim|camera|photos?|pictures?)?[\d\W_]*"
    r"|\d{3}\w{5}"  # as cameras name them
)
_OUTSIDE = re.compile(r"/|\.\.(/|$)|[A-Za-z]:/")


@dataclass
class Scan:
    """One pass over the collection at `root`. Locations are relative to `folder`.

    Unless they must be `captioned`, it gives all the images. Afterwards `problems` say what was left out, `sources`
    are the files that held captions, and `digest` covers those captions. `unlisted` counts the images that a captions
    file of the user's choice, or COCO's, does not name.
    """

    root: Path
    captions: Path | None = None
    column: str | None = None
    encoding: str = "utf-8"
    folder_names: bool = False
    captioned: bool = True
    layouts: dict[str, None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    unlisted: int = 0

    def __post_init__(self) -> None:
        self.folder = self.root if self.root.is_dir() else self.root.parent
        self.digest = hashlib.sha256()
        self._prefix = os.path.join(self.folder, "")  # noqa: PTH118 (keeps the separator)
        self._unclaimed: dict[str, None] = {}
        self._missing: set[str] = set()

    def files(self) -> list[str]:
        paths = walk(str(self.root)) if self.root.is_dir() else [str(self.root)]
        return [path.removeprefix(self._prefix).replace(os.sep, "/") for path in paths]

    def listing_of(self, files: list[str]) -> str:
        """A digest of the names of those files that hold or list images."""
        listing = hashlib.sha256()
        for name in files:
            holds_images = name.endswith(".parquet") and columns_of(self.folder / name)[1]
            if holds_images or name.lower().endswith((*IMAGE_SUFFIXES, *ARCHIVES, *METADATA, ".zim")):
                listing.update(os.fsencode(name) + b"\0")
        return listing.hexdigest()

    def entries(self) -> Iterator[Entry]:
        previous, update = None, self.digest.update
        for layout, entries in self._by_layout():
            for location, caption in entries:
                if location is not previous:
                    update(repr(location[:4]).encode(errors="backslashreplace"))
                    self.layouts[layout], previous = None, location
                update(f"{caption}\0".encode(errors="backslashreplace"))
                yield location, caption
        self._unclaimed = {}

    def _by_layout(self) -> Iterator[tuple[str, Iterator[Entry]]]:
        files = self.files()
        self.listing, self._unclaimed = self.listing_of(files), dict.fromkeys(filter(is_image_name, files))
        files = [name for name in files if name not in self._unclaimed]
        if self.captions:
            yield "captions file", self._listed(self.captions, split_folder(self.captions, self.folder) or "")
            self.unlisted = len(self._unclaimed)
            return
        if not self.folder_names:
            yield from self._containers(files)
        yield from self._loose(files)
        for name in files:
            if name.lower().endswith(".zip") and "COCO" not in self.layouts:
                self.problems.append(f"{self.folder / name} is a zip file, which is not read in place; unpack it")
            elif name.lower().endswith(_OTHER_IMAGES):
                self.problems.append(f"{self.folder / name} is in a format that is not read; convert it")

    def _containers(self, files: list[str]) -> Iterator[tuple[str, Iterator[Entry]]]:
        for name in (name for name in files if name.lower().endswith(ARCHIVES)):
            self.sources.append(self._prefix + name)
            yield "webdataset", in_archive(self.folder, name, self.problems.append, self.captioned)
        for name in (name for name in files if name.endswith(".parquet") and not _is_metadata(name)):
            self.sources.append(self._prefix + name)
            yield "parquet", in_parquet(self.folder, name, self.column, self.problems.append, self.captioned)
        for name in (name for name in files if name.lower().endswith(".zim")):  # never edited, and slow to read again
            yield "ZIM", in_zim(self.folder, name)

    def _loose(self, files: list[str]) -> Iterator[tuple[str, Iterator[Entry]]]:
        if not self.captioned:
            yield "files", ((location, "") for name in list(self._unclaimed) if (location := self._locate(name)))
            return
        tables = [] if self.folder_names else [name for name in files if _is_metadata(name)]
        if not (tables or self.folder_names) and (coco := coco_tables(self.folder, files)):
            yield "COCO", chain.from_iterable(self._listed(table, place) for table, place in coco.items())
            self.unlisted = len(self._unclaimed)
            return
        side_files = {} if tables or self.folder_names else _side_files(self._unclaimed, files)
        if tables:
            yield "imagefolder", self._in_tables(tables)
            cause = f"is not listed in {posixpath.basename(tables[0])}"
        elif side_files or self.layouts or not (self.folder_names or self._folders_are_captions(files)):
            yield "side files", self._with_side_files(side_files)
            cause = "has no .txt file beside it"
        else:
            yield "folder names", self._named_by_folder()
            cause = "is in no subfolder, so it has no caption"
        self.problems += [f"{self.folder / name} {cause}" for name in self._unclaimed]

    def _locate(self, name: str) -> Location | None:
        """A file as it is now. Captions may spell its accents the other way than the file system does."""
        spellings = [name] if name.isascii() else [name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD"))]
        for spelling in spellings:
            self._unclaimed.pop(spelling, None)
            try:
                return Location(spelling, "", 0, 0, version_of(os.stat(self._prefix + spelling)))  # noqa: PTH116 (a hot path)
            except (OSError, ValueError):
                continue
        if name not in self._missing:
            self._missing.add(name)
            self.problems.append(f"{self.folder / name} is missing")
        return None

    def _in_tables(self, tables: list[str]) -> Iterator[Entry]:
        """The same caption in two tables, as when one was exported from the other, counts once."""
        listed = (self._listed(self.folder / name, posixpath.dirname(name)) for name in tables)
        return next(listed) if len(tables) == 1 else _without_repeats(listed)

    def _listed(self, table: Path, folder: str) -> Iterator[Entry]:
        previous, location = None, None
        self.tables.append(str(table.absolute()))
        self.sources.append(str(table.absolute()))
        for line, path, caption in read_captions(table, self.column, self.encoding):
            if path != previous:
                name = path.removeprefix(self._prefix)
                name = posixpath.normpath(posixpath.join(folder, name) if folder else name)
                if _OUTSIDE.match(name):
                    raise input_error(table, line, f"{path} is outside {self.folder}. Give paths relative to it")
                previous, location = path, self._locate(name)
            if location:
                yield location, caption

    def _with_side_files(self, side_files: dict[str, str]) -> Iterator[Entry]:
        for name, side_file in side_files.items():
            if location := self._locate(name):
                self.sources.append(self._prefix + side_file)
                yield from one_a_line(location, read_text(self.folder / side_file, self.encoding))

    def _folders_are_captions(self, files: list[str]) -> bool:
        """They are a last resort, and wrong if the real captions lie in a file under another name."""
        names = {posixpath.basename(name) for name in self._unclaimed}
        for table in (self.folder / name for name in files if names and suffix_of(Path(name)) in _TABLES):
            if _mentions(table, names, self.encoding):
                raise UsageError(
                    f"{table} names these images. If it has their captions, give it as --captions. If not, add "
                    "--by-content, or --folder-names to take each image's folder for its caption."
                )
        folders = [name.split("/")[-2] if "/" in name else "" for name in self._unclaimed]
        is_lone = len(set(folders) - {""}) < 2 and all(name.isalnum() or not name for name in set(folders))
        return not is_lone and 2 * sum(not _NAMES_NOTHING.fullmatch(name.lower()) for name in folders) > len(folders)

    def _named_by_folder(self) -> Iterator[Entry]:
        for name in sorted((name for name in self._unclaimed if "/" in name), key=_counting_order):
            if location := self._locate(name):
                yield location, name.split("/")[-2].replace("_", " ")


def _without_repeats(tables: Iterable[Iterator[Entry]]) -> Iterator[Entry]:
    earlier: set[int] = set()
    for entries in tables:
        own = set()
        for entry in entries:
            own.add(hash(entry))
            if hash(entry) not in earlier:
                yield entry
        earlier |= own


def _is_metadata(name: str) -> bool:
    return posixpath.basename(name).lower() in METADATA


def _mentions(table: Path, names: set[str], encoding: str) -> bool:
    try:
        if table.suffix == ".parquet":
            lines = [str(row.fields) for row in islice(read_rows(table, ()), 200)]
        else:
            lines = [line.text[:100_000] for line in islice(read_lines(table, encoding), 200)]
    except UsageError:
        return False
    cells = (cell.strip() for line in lines for cell in re.split(r"""[,;\t|"'#/\\]""", line))
    return any(cell in names or cell.partition(" ")[0] in names for cell in cells)


def _side_files(images: Iterable[str], files: list[str]) -> dict[str, str]:
    """For each image that has one, `a.txt` or `a.jpg.txt`."""
    texts = {name[:-4]: name for name in files if name.lower().endswith(".txt")}
    found = ((image, next(filter(None, map(texts.get, side_file_names(image)[:2])), None)) for image in images)
    return {image: text for image, text in found if text} if texts else {}


def _counting_order(name: str) -> list[str]:
    """Image_2 before Image_10: in a folder of search results, the number is the rank."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
