"""The ways a captioned collection can lie on disk. None reads an image's bytes."""

import hashlib
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.inputs.lines import input_error, read_lines, read_text, suffix_of
from phraselens.inputs.tables import read_rows
from phraselens.sources.collection.captions import read_captions
from phraselens.sources.collection.containers import Entry, in_archive, in_parquet, one_a_line, side_file_names
from phraselens.sources.files import is_image_name, version_of, walk

METADATA = ("metadata.csv", "metadata.tsv", "metadata.jsonl", "metadata.parquet")
_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".txt", ".token")
_COMPRESSED = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip")
_OTHER_IMAGES = (".heic", ".heif", ".jxl", ".jp2", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw")
_NAMES_NOTHING = re.compile(r"(train|training|val|valid|validation|test|testing|dev|images?|imgs?|data)?[\d\W_]*")


@dataclass
class Scan:
    """One pass over the collection at `root`. Locations are relative to `folder`.

    Afterwards `problems` say what was left out, `sources` are the files that held captions, and `digest` covers those
    captions. `unlisted` counts the images that a captions file of the user's choice does not name.
    """

    root: Path
    captions: Path | None = None
    column: str | None = None
    encoding: str = "utf-8"
    folder_names: bool = False
    layouts: dict[str, None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    unlisted: int = 0

    def __post_init__(self) -> None:
        self.folder = self.root if self.root.is_dir() else self.root.parent
        self.digest = hashlib.sha256()
        self._prefix = os.path.join(self.folder, "")  # noqa: PTH118 (keeps the separator)
        self._located: dict[str, Location | None] = {}

    def entries(self) -> Iterator[Entry]:
        previous = None
        for location, caption in self._entries():
            if location is not previous:
                self.digest.update(repr(location[:4]).encode(errors="backslashreplace"))
            self.digest.update(f"{caption}\0".encode(errors="backslashreplace"))
            previous = location
            yield location, caption

    def _entries(self) -> Iterator[Entry]:
        paths = walk(str(self.root)) if self.root.is_dir() else [str(self.root)]
        files = [path.removeprefix(self._prefix).replace(os.sep, "/") for path in paths]
        images = [name for name in files if is_image_name(name)]
        if self.captions:
            yield from self._as("captions file", self._listed(self.captions, ""))
            self.unlisted = len(self._not_located(images))
            return
        archives = [name for name in files if name.lower().endswith(".tar")]
        if not self.folder_names:
            yield from chain.from_iterable(self._as("webdataset", self._in_container(name)) for name in archives)
            parquet = [name for name in files if name.endswith(".parquet") and not _is_metadata(name)]
            yield from chain.from_iterable(self._as("parquet", self._in_container(name)) for name in parquet)
        yield from self._loose(images, files)
        for name in files:
            if name.lower().endswith(_COMPRESSED):
                self.problems.append(f"{self.folder / name} is compressed, so it cannot be read in place; unpack it")
            elif name.lower().endswith(_OTHER_IMAGES):
                self.problems.append(f"{self.folder / name} is in a format that is not read; convert it")

    def _loose(self, images: list[str], files: list[str]) -> Iterator[Entry]:
        tables = [] if self.folder_names else [name for name in files if _is_metadata(name)]
        side_files = {} if self.folder_names else _side_files(images, files)
        if tables:
            yield from self._as("imagefolder", self._in_tables(tables))
            cause = f"is not listed in {posixpath.basename(tables[0])}"
        elif side_files or self.layouts or not images:
            yield from self._as("side files", self._with_side_files(side_files))
            cause = "has no .txt file beside it"
        else:
            if not self.folder_names:
                self._refuse_folder_names(images, files)
            yield from self._as("folder names", self._named_by_folder(images))
            cause = "is in no subfolder, so it has no caption"
        self.problems += [f"{self.folder / name} {cause}" for name in self._not_located(images)]

    def _as(self, layout: str, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            self.layouts[layout] = None
            yield entry

    def _not_located(self, images: list[str]) -> list[str]:
        located = {location.path for location in self._located.values() if location}
        return [name for name in images if name not in located and name not in self._located]

    def _locate(self, name: str) -> Location | None:
        """A file as it is now. Captions may spell its accents the other way than the file system does."""
        if name not in self._located:
            self._located[name] = None
            spellings = [name] if name.isascii() else [name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD"))]
            for spelling in spellings:
                try:
                    version = version_of(Path(self._prefix + spelling).stat())
                except (OSError, ValueError):
                    continue
                self._located[name] = Location(spelling, version=version)
                break
            else:
                self.problems.append(f"{self.folder / name} is missing")
        return self._located[name]

    def _in_tables(self, tables: list[str]) -> Iterator[Entry]:
        """The same caption in two tables, as when one was exported from the other, counts once."""
        earlier: set[int] = set()
        for name in tables:
            own = set()
            for entry in self._listed(self.folder / name, posixpath.dirname(name)):
                if len(tables) > 1:
                    own.add(hash(entry))
                if not earlier or hash(entry) not in earlier:
                    yield entry
            earlier |= own

    def _listed(self, table: Path, folder: str) -> Iterator[Entry]:
        previous, location = None, None
        self.tables.append(str(table.absolute()))
        self.sources.append(str(table.absolute()))
        for line, path, caption in read_captions(table, self.column, self.encoding):
            if path != previous:
                name = posixpath.normpath(posixpath.join(folder, path.removeprefix(self._prefix)))
                if re.match(r"/|\.\.(/|$)|[A-Za-z]:/", name):
                    raise input_error(table, line, f"{path} is outside {self.folder}. Give paths relative to it")
                previous, location = path, self._locate(name)
            if location:
                yield location, caption

    def _with_side_files(self, side_files: dict[str, str]) -> Iterator[Entry]:
        for name, side_file in side_files.items():
            if location := self._locate(name):
                self.sources.append(self._prefix + side_file)
                yield from one_a_line(location, read_text(self.folder / side_file, self.encoding))

    def _in_container(self, name: str) -> Iterator[Entry]:
        self.sources.append(self._prefix + name)
        if name.endswith(".parquet"):
            return in_parquet(self.folder, name, self.column)
        return in_archive(self.folder, name, self.problems.append)

    def _refuse_folder_names(self, images: list[str], files: list[str]) -> None:
        """They are a last resort, and wrong if the real captions lie in a file under another name."""
        advice = "To take each image's folder for its caption all the same, add --folder-names."
        names = {posixpath.basename(name) for name in images}
        for table in (self.folder / name for name in files if suffix_of(Path(name)) in _TABLES):
            if _mentions(table, names, self.encoding):
                raise UsageError(
                    f"{table} names these images. If it has their captions, give it as --captions. {advice}"
                )
        folders = {name.split("/")[-2] for name in images if "/" in name}
        is_lone = len(folders) < 2 and all(name.isalnum() for name in folders)
        if is_lone or all(_NAMES_NOTHING.fullmatch(name.lower()) for name in folders):
            raise UsageError(f"The images in {self.root} have no captions. Give --captions FILE. {advice}")

    def _named_by_folder(self, images: list[str]) -> Iterator[Entry]:
        for name in sorted((name for name in images if "/" in name), key=_counting_order):
            if location := self._locate(name):
                yield location, name.split("/")[-2].replace("_", " ")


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


def _side_files(images: list[str], files: list[str]) -> dict[str, str]:
    """For each image that has one, `a.txt` or `a.jpg.txt`."""
    texts = {name[:-4]: name for name in files if name.lower().endswith(".txt")}
    found = ((image, next(filter(None, map(texts.get, side_file_names(image)[:2])), None)) for image in images)
    return {image: text for image, text in found if text} if texts else {}


def _counting_order(name: str) -> list[str]:
    """Image_2 before Image_10: in a folder of search results, the number is the rank."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
