"""Images that lie in place: as files, inside tar archives, or in Parquet columns."""

import hashlib
import os
import stat
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from phraselens.store.folder import Store, stamp_of
from phraselens_models import Failure, Picture, Undecodable
from phraselens_models.decoding import IMAGE_SUFFIXES
from phraselens_models.streams import batched, usable_cores

MAX_IMAGE_BYTES = 256 << 20
_TOO_LARGE = Undecodable(f"larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")

Identity = str | Undecodable | Failure


class Location(NamedTuple):
    """`member` names an image inside the file: a tar entry at `offset`, or a Parquet `row.column` at row `offset`.

    `version` is the file's size and modification time when it was indexed.
    """

    path: str
    member: str = ""
    offset: int = 0
    length: int = 0
    version: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.rpartition("/")[2].startswith(".")


def walk(folder: str, seen: set[str] | None = None) -> Iterator[str]:
    """Every file below a folder in name order, through links, without hidden entries."""
    seen = set() if seen is None else seen
    if (real := os.path.realpath(folder)) in seen:
        return
    with os.scandir(folder) as entries:
        visible = sorted((entry.name, entry.path, entry.is_dir()) for entry in entries if entry.name[0] != ".")
    for name, path, is_folder in visible:
        if not is_folder:
            yield path
        elif name != "__MACOSX":
            yield from walk(path, seen | {real})


def identify(locations: Sequence[Location], store: Store) -> list[Identity]:
    """Each image's SHA-256. Bytes are read only where the store does not know the file as it is now."""
    by_path = {path: _stamp(path, version) for path, version in {at.path: at.version for at in locations}.items()}
    places = [_place(location) for location in locations]
    by_place = dict(zip(places, locations, strict=True))
    stamps = {place: stamp for place, at in by_place.items() if isinstance(stamp := by_path[at.path], str)}
    known: dict[bytes, Identity] = dict(store.known_digests(stamps))
    unknown = sorted(stamps.keys() - known.keys(), key=by_place.__getitem__)
    with ThreadPoolExecutor(min(8, usable_cores())) as pool:
        for batch in batched(unknown, 2048):
            parts = pool.map(_hash_all, batched(map(by_place.__getitem__, batch), 32))
            known.update(zip(batch, chain.from_iterable(parts), strict=True))
            store.remember_digests(
                (place, stamps[place], sha) for place in batch if isinstance(sha := known[place], str)
            )
    return [known.get(place) or by_path[by_place[place].path] for place in places]


def read(location: Location) -> Picture | Failure:
    try:
        if location.member and location.path.endswith(".parquet"):
            return Picture(_parquet_cell(location), str(location))
        with Path(location.path).open("rb") as file:
            file.seek(location.offset)
            return Picture(file.read(location.length if location.member else -1), str(location))
    except (OSError, ValueError, LookupError) as error:
        return _unreadable(location.path, error, bool(location.version))


def _place(location: Location) -> bytes:
    path = location.path if location.version else os.path.abspath(location.path)  # noqa: PTH100 (a hot path)
    return os.fsencode(f"{path}\0{location.offset}" if location.member else path)


def _stamp(path: str, version: str) -> Identity:
    try:
        status = os.stat(path)  # noqa: PTH116 (a hot path)
    except OSError as error:
        return _unreadable(path, error, bool(version))
    if not stat.S_ISREG(status.st_mode):
        return Failure(f"{path} is not a regular file")
    if version and version != version_of(status):
        return Failure(f"{path} has changed since it was indexed; run `phraselens index` again")
    return stamp_of(status)


def _unreadable(path: str, error: Exception, indexed: bool) -> Failure:
    advice = "; restore it or run `phraselens index` again" if indexed else ""
    return Failure(f"cannot read {path} ({getattr(error, 'strerror', None) or error}){advice}")


def _hash_all(locations: list[Location]) -> list[Identity]:
    return [_hash(location) for location in locations]


def _hash(location: Location) -> Identity:
    try:
        if (location.length if location.member else Path(location.path).stat().st_size) > MAX_IMAGE_BYTES:
            return _TOO_LARGE
    except OSError as error:
        return _unreadable(location.path, error, bool(location.version))
    picture = read(location)
    return picture if isinstance(picture, Failure) else hashlib.sha256(picture.data).hexdigest()


_parquet_lock = threading.Lock()


def _parquet_cell(location: Location) -> bytes:
    with _parquet_lock:
        stamp, row = stamp_of(Path(location.path).stat()), location.offset
        for group, size in enumerate(_row_group_sizes(location.path, stamp)):
            if row < size:
                return _row_group(location.path, stamp, group, location.member.partition(".")[2])[row].as_py() or b""
            row -= size
    raise LookupError(f"there is no row {location.offset}")


@lru_cache(maxsize=256)
def _row_group_sizes(path: str, stamp: str) -> list[int]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


@lru_cache(maxsize=16)
def _row_group(path: str, stamp: str, group: int, column: str) -> Any:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, columns=[column]).column(0)
