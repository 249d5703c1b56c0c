"""Reading one image out of a file that holds many: a tar archive, which may be compressed, Parquet or ZIM."""

import bz2
import lzma
import os
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.store.folder import stamp_of

GZIP = (".tar.gz", ".tgz")
UNREADABLE = (OSError, EOFError, ValueError, LookupError, RuntimeError, lzma.LZMAError, zlib.error)
_SEEK_POINT_SPACING = 4 << 20  # each takes 32 KiB
_MOST_STREAMS = 32
_lock = threading.Lock()


def _open_zstd(path: str) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, compression="zstd")


# These can be read only from their beginning.
STREAMED: dict[str, Callable[[str], Any]] = {".tar.bz2": bz2.open, ".tar.xz": lzma.open, ".tar.zst": _open_zstd}


def read_member(location: Location) -> bytes:
    path, name = location.path, location.path.lower()
    if not name.endswith((".parquet", ".zim", *GZIP, *STREAMED)):
        with Path(path).open("rb") as file:
            file.seek(location.offset)
            return file.read(location.length)
    stamp = stamp_of(Path(path).stat())
    with _lock:
        if name.endswith(".parquet"):
            return _parquet_cell(location, stamp)
        if name.endswith(".zim"):
            return bytes(_zim(path, stamp).get_entry_by_path(location.member).get_item().content)
        if name.endswith(GZIP):
            file = _gzip(path, stamp, location.seek_points)
            file.seek(location.offset)
            return file.read(location.length)
        return _from_stream(location, stamp)


def open_gzip(path: str, seek_points: str | None = None) -> Any:
    """A gzip file that notes seek points as it is read, or starts with those of an earlier reading."""
    from indexed_gzip import IndexedGzipFile

    return IndexedGzipFile(path, spacing=_SEEK_POINT_SPACING, buffer_size=1 << 18, index_file=seek_points)


def open_stream(path: str) -> Any:
    return next(opener for suffix, opener in STREAMED.items() if path.lower().endswith(suffix))(path)


def open_zim(path: str) -> Any:
    try:
        from libzim.reader import Archive
    except ImportError:
        raise UsageError(
            f"{path} needs the extra for ZIM files: pip install '.[zim]' in the phraselens folder."
        ) from None
    return Archive(Path(path))


@lru_cache(maxsize=16)
def _zim(path: str, stamp: str) -> Any:
    return open_zim(path)


@lru_cache(maxsize=8)
def _gzip(path: str, stamp: str, seek_points: str) -> Any:
    # A file that was compressed again has the same members at other points.
    is_usable = os.path.exists(seek_points) and Path(seek_points).stat().st_mtime_ns == int(stamp.split(":")[1])  # noqa: PTH110 (it may be empty)
    return open_gzip(path, seek_points if is_usable else None)


@dataclass
class _Stream:
    of: tuple[str, str]
    file: Any
    position: int = 0


_streams: list[_Stream] = []


def _from_stream(location: Location, stamp: str) -> bytes:
    """Goes on with the open stream that is nearest before the image, since threads ask a little out of order."""
    before = [own for own in _streams if own.of == (location.path, stamp) and own.position <= location.offset]
    if before:
        _streams.remove(stream := max(before, key=lambda own: own.position))
    else:
        stream = _Stream((location.path, stamp), open_stream(location.path))
    while stream.position < location.offset:
        if not (skipped := len(stream.file.read(min(1 << 20, location.offset - stream.position)))):
            raise EOFError("it is cut off")
        stream.position += skipped
    data = stream.file.read(location.length)
    stream.position += len(data)
    _streams[:] = [*_streams, stream][-_MOST_STREAMS:]
    return data


def _parquet_cell(location: Location, stamp: str) -> bytes:
    row = location.offset
    for group, size in enumerate(_row_group_sizes(location.path, stamp)):
        if row < size:
            cell = _row_group(location.path, stamp, group, location.member.partition(".")[2])[row].as_py()
            return (cell["bytes"] if isinstance(cell, dict) else cell) or b""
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
