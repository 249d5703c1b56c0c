"""Captioned images inside tar and Parquet files. Neither reader touches an image's bytes."""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import webencodings

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.sources.files import is_image_name, version_of

Entry = tuple[Location, str]
LeaveOut = Callable[[str], object]
_IMAGE_COLUMNS = ("jpg", "png", "webp")


def side_file_names(image: str) -> list[str]:
    """What the .txt of an image may be called, without that suffix. In a webdataset, a key ends at the first dot."""
    folder, name = posixpath.split(image)
    return [image, image.rpartition(".")[0], posixpath.join(folder, name.partition(".")[0])]


def in_archive(folder: Path, name: str, leave_out: LeaveOut) -> Iterator[Entry]:
    path = folder / name
    try:
        with tarfile.open(path, "r:") as archive:
            texts, images = defaultdict(list), defaultdict(list)
            for member in _whole_members(archive, path, leave_out):
                if member.name.lower().endswith(".txt") and member.isreg():
                    texts[member.name[:-4]].append(member)
                elif is_image_name(member.name) and not member.isdir():
                    images[member.name].append(member)
            version = version_of(path.stat())
            for image, copies in images.items():  # a name that recurs goes with the same turn of its .txt
                captions = next((texts[key] for key in side_file_names(image) if key in texts), [])
                for turn, member in enumerate(copies):
                    if not member.isreg() or len(captions) != len(copies):
                        leave_out(f"{path}/{image} {'has no .txt of its own' if member.isreg() else 'is only a link'}")
                        continue
                    data = archive.extractfile(captions[turn]).read()  # type: ignore[union-attr]
                    location = Location(name, image, member.offset_data, member.size, version)
                    yield from one_a_line(location, webencodings.decode(data, "utf-8", "strict")[0])
    except (tarfile.TarError, UnicodeError) as error:
        raise UsageError(f"{path} is not a whole, uncompressed tar with UTF-8 captions ({error}).") from error


def _whole_members(archive: tarfile.TarFile, path: Path, leave_out: LeaveOut) -> Iterator[tarfile.TarInfo]:
    yield from archive
    with path.open("rb") as file:  # tarfile takes a cut or damaged header for the end
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            leave_out(f"{path} is cut off or damaged at byte {archive.offset:,}, and all after that is missing")


def one_a_line(location: Location, captions: str) -> Iterator[Entry]:
    return ((location, caption) for caption in captions.splitlines() or [""])


def in_parquet(folder: Path, name: str, column: str | None) -> Iterator[Entry]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    path, version = folder / name, version_of((folder / name).stat())
    try:
        with pq.ParquetFile(path) as file:
            columns, caption = file.schema_arrow.names, column or "caption"
            image = next((kind for kind in _IMAGE_COLUMNS if kind in columns), None)
            if image is None:
                return
            if caption not in columns:
                raise UsageError(f"{path} has no column {caption!r}. Name the captions with --text-column.")
            # The status tells which downloads failed without a read of the images themselves.
            marker = "status" if "status" in columns else image
            rows = (row for batch in file.iter_batches(1024, columns=[caption, marker]) for row in batch.to_pylist())
            for number, row in enumerate(rows):
                if row[marker] == "success" if marker == "status" else row[marker]:
                    yield Location(name, f"{number:09}.{image}", number, 0, version), str(row[caption] or "")
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path} as Parquet: {error}") from error
