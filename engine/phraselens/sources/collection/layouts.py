"""The ways a captioned collection can lie on disk. None reads an image's bytes."""

import os
import posixpath
import re
import tarfile
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import webencodings

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.inputs.lines import input_error, read_text
from phraselens.sources.collection.captions import read_captions
from phraselens.sources.files import is_image_name, version_of, walk

Entry = tuple[Location, str]
_METADATA = ("metadata.csv", "metadata.tsv", "metadata.jsonl", "metadata.parquet")
_IMAGE_COLUMNS = ("jpg", "png", "webp")


@dataclass
class Scan:
    """One pass over the collection at `root`. Locations are relative to `folder`."""

    root: Path
    captions: Path | None = None
    column: str | None = None
    encoding: str = "utf-8"
    layout: str = ""
    problems: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    _located: dict[str, Location | None] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.root if self.root.is_dir() else self.root.parent

    def entries(self) -> Iterator[Entry]:
        if self.captions:
            self.layout = "captions file"
            return self._listed(self.captions, "")
        prefix = len(str(self.folder).rstrip("/")) + 1
        paths = walk(str(self.root)) if self.root.is_dir() else [str(self.root)]
        files = [path[prefix:].replace(os.sep, "/") for path in paths]
        images = [name for name in files if is_image_name(name)]
        if tables := [name for name in files if posixpath.basename(name).lower() in _METADATA]:
            self.layout = "imagefolder"
            return (entry for name in tables for entry in self._listed(self.folder / name, posixpath.dirname(name)))
        if side_files := _side_files(images, files):
            self.layout = "side files"
            return self._with_side_files(images, side_files)
        if archives := [name for name in files if name.endswith(".tar")]:
            self.layout = "webdataset"
            return (entry for name in archives for entry in self._in_archive(name))
        if not images:
            self.layout = "parquet"
            return (entry for name in files if name.endswith(".parquet") for entry in self._in_parquet(name))
        self.layout = "folder names"
        return self._named_by_folder(images)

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

    def __post_init__(self) -> None:
        self._prefix = f"{self.folder}/"

    def _listed(self, table: Path, folder: str) -> Iterator[Entry]:
        previous, location = None, None
        self.tables.append(str(table.absolute()))
        for line, path, caption in read_captions(table, self.column, self.encoding):
            if path != previous:
                name = posixpath.normpath(posixpath.join(folder, path.removeprefix(self._prefix)))
                if re.match(r"/|\.\.(/|$)|[A-Za-z]:/", name):
                    raise input_error(table, line, f"{path} is outside {self.folder}. Give paths relative to it")
                previous, location = path, self._locate(name)
            if location:
                yield location, caption

    def _with_side_files(self, images: list[str], side_files: dict[str, str]) -> Iterator[Entry]:
        for name in images:
            if name not in side_files:
                self.problems.append(f"{self.folder / name} has no .txt file beside it")
            elif location := self._locate(name):
                yield from _one_a_line(location, read_text(self.folder / side_files[name], self.encoding))

    def _named_by_folder(self, images: list[str]) -> Iterator[Entry]:
        folders = {name.split("/")[-2] for name in images if "/" in name}
        if len(folders) < 2 and all(name.isalnum() for name in folders):  # a lone `images` folder names no query
            raise UsageError(
                f"The images in {self.root} have no captions. Give --captions FILE; see docs/collections.md."
            )
        for name in images:
            if "/" not in name:
                self.problems.append(f"{self.folder / name} is in no subfolder, so it has no caption")
        for name in sorted((name for name in images if "/" in name), key=_counting_order):
            if location := self._locate(name):
                yield location, name.split("/")[-2].replace("_", " ")

    def _in_archive(self, name: str) -> Iterator[Entry]:
        path, version = self.folder / name, version_of((self.folder / name).stat())
        try:
            with tarfile.open(path, "r:") as archive:
                members = {member.name: member for member in archive if member.isreg()}
                images = [member for member in members if is_image_name(member)]
                for image, side_file in _side_files(images, list(members)).items():
                    data = archive.extractfile(members[side_file]).read()  # type: ignore[union-attr]
                    location = Location(name, image, members[image].offset_data, members[image].size, version)
                    yield from _one_a_line(location, webencodings.decode(data, "utf-8", "strict")[0])
        except (tarfile.TarError, UnicodeError) as error:
            raise UsageError(f"{path} is not a whole, uncompressed tar with UTF-8 captions ({error}).") from error

    def _in_parquet(self, name: str) -> Iterator[Entry]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        path, version = self.folder / name, version_of((self.folder / name).stat())
        try:
            with pq.ParquetFile(path) as file:
                columns, caption = file.schema_arrow.names, self.column or "caption"
                image = next((column for column in _IMAGE_COLUMNS if column in columns), None)
                if image is None:
                    return
                if caption not in columns:
                    raise UsageError(f"{path} has no column {caption!r}. Name the captions with --text-column.")
                # The status tells which downloads failed without a read of the images themselves.
                marker = "status" if "status" in columns else image
                rows = (
                    row for batch in file.iter_batches(1024, columns=[caption, marker]) for row in batch.to_pylist()
                )
                for number, row in enumerate(rows):
                    if row[marker] == "success" if marker == "status" else row[marker]:
                        yield Location(name, f"{number:09}.{image}", number, 0, version), str(row[caption] or "")
        except (OSError, pa.ArrowException) as error:
            raise UsageError(f"Cannot read {path} as Parquet: {error}") from error


def _side_files(images: list[str], files: list[str]) -> dict[str, str]:
    """For each image that has one, `a.txt` or `a.jpg.txt`."""
    texts = {name[:-4]: name for name in files if name.lower().endswith(".txt")}
    return {image: text for image in images if (text := texts.get(image) or texts.get(image.rpartition(".")[0]))}


def _one_a_line(location: Location, captions: str) -> Iterator[Entry]:
    return ((location, caption) for caption in captions.splitlines())


def _counting_order(name: str) -> list[str]:
    """Image_2 before Image_10: in a folder of search results, the number is the rank."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
