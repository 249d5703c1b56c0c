"""Images in webdataset shards, each with the .txt beside it."""

import gzip
import os
import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import webencodings

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.sources.files import is_image_name, version_of
from phraselens.sources.members import GZIP, STREAMED, UNREADABLE, open_gzip, open_stream

Entry = tuple[Location, str]
LeaveOut = Callable[[str], object]
ARCHIVES = (".tar", *GZIP, *STREAMED)


def side_file_names(image: str) -> list[str]:
    """What the .txt of an image may be called, without that suffix. In a webdataset, a key ends at the first dot."""
    folder, name = posixpath.split(image)
    return [image, image.rpartition(".")[0], posixpath.join(folder, name.partition(".")[0])]


def one_a_line(location: Location, captions: str) -> Iterator[Entry]:
    return ((location, caption) for caption in captions.splitlines() or [""])


def in_archive(folder: Path, name: str, leave_out: LeaveOut, captioned: bool) -> Iterator[Entry]:
    """Unless they must be `captioned`, all its images."""
    path = folder / name
    try:
        texts, images = _contents(path, leave_out, captioned)
    except (tarfile.TarError, *UNREADABLE) as error:
        raise UsageError(
            f"{path} is not a whole tar archive with UTF-8 captions ({error}). Copy or download it again."
        ) from error
    version = version_of(path.stat())
    for image, copies in images.items():  # a name that recurs goes with the same turn of its .txt
        captions = next((texts[key] for key in side_file_names(image) if key in texts), [])
        for turn, member in enumerate(copies):
            location = Location(name, image, member.offset_data, member.size, version)
            if not member.isreg():
                leave_out(f"{path}/{image} is only a link")
            elif captioned and len(captions) != len(copies):
                leave_out(f"{path}/{image} has no .txt of its own")
            else:
                yield from one_a_line(location, captions[turn] if captioned else "")


def save_seek_points(archive: Path, target: Path) -> None:
    """They carry the archive's time, which tells a reader that they are for these very bytes."""
    status = archive.stat()
    with closing(open_gzip(str(archive))) as file:
        file.build_full_index()
        file.export_index(str(target))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _contents(
    path: Path, leave_out: LeaveOut, captioned: bool
) -> tuple[dict[str, list[str]], dict[str, list[tarfile.TarInfo]]]:
    texts, images = defaultdict(list), defaultdict(list)
    is_plain = path.name.lower().endswith(".tar")
    opener: Any = open if is_plain else gzip.open if path.name.lower().endswith(GZIP) else None
    with (
        closing(opener(path, "rb") if opener else open_stream(str(path))) as file,
        tarfile.open(fileobj=file, mode="r:" if is_plain else "r|") as archive,
    ):
        for member in archive:
            if captioned and member.name.lower().endswith(".txt") and member.isreg():
                data = archive.extractfile(member).read()  # type: ignore[union-attr]
                texts[member.name[:-4]].append(webencodings.decode(data, "utf-8", "strict")[0])
            elif is_image_name(member.name) and not member.isdir():
                images[member.name].append(member)
        if is_plain:  # tarfile takes a cut or damaged header for the end
            file.seek(archive.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                leave_out(f"{path} is cut off or damaged at byte {archive.offset:,}, and all after that is missing")
        while not is_plain and file.read(1 << 20):  # up to its checksum
            pass
    return texts, images
