"""Images that lie in place, as files or inside them: finding, hashing and reading them."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from phraselens.contracts import Failure, ImageRef, Location, Picture, Undecodable
from phraselens.errors import UsageError, cause_of, missing_file
from phraselens.records import StrPath
from phraselens.sources.members import UNREADABLE, read_member
from phraselens.store.folder import Store, stamp_of
from phraselens_models.images.decoding import IMAGE_SUFFIXES
from phraselens_models.streams import batched, usable_cores

MAX_IMAGE_BYTES = 256 << 20
_TOO_LARGE = Undecodable(f"larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")

Identity = ImageRef | Undecodable | Failure
Kept = dict[str, bytes]
_Hashed = str | Undecodable | Failure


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
        is_folder = {entry.name: entry.is_dir() for entry in entries if entry.name[0] != "."}
    prefix = os.path.join(folder, "")  # noqa: PTH118 (keeps the separator)
    for name in sorted(is_folder):
        if not is_folder[name]:
            yield prefix + name
        elif name != "__MACOSX":
            yield from walk(prefix + name, seen | {real})


def find_images(paths: Iterable[StrPath]) -> list[Location]:
    """The files named, and the images below the folders named."""
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise missing_file(path, "file or folder")
        files = filter(is_image_name, walk(str(path))) if path.is_dir() else [str(path)]
        found += [Location(file) for file in files]
    if not found:
        raise UsageError(
            "Found no image there. Only files with an image's suffix count. For those inside archives, Parquet "
            "or ZIM files, run `phraselens index` and give its name as --source."
        )
    return found


def identify(locations: Sequence[Location], store: Store, source: str = "", kept: Kept | None = None) -> list[Identity]:
    """A reference to each image. Bytes are read only where the store does not know the file as it is now.

    Those that are read go into `kept`, by hash, for a caller that would read them again.
    """
    by_path = {path: _stamp(path, version) for path, version in {at.path: at.version for at in locations}.items()}
    places = [place_of(location) for location in locations]
    by_place = dict(zip(places, locations, strict=True))
    stamps = {place: stamp for place, at in by_place.items() if isinstance(stamp := by_path[at.path], str)}
    known: dict[bytes, _Hashed] = dict(store.known_digests(stamps))
    unknown = sorted(stamps.keys() - known.keys(), key=lambda place: (by_place[place].path, by_place[place].offset))
    with ThreadPoolExecutor(min(8, usable_cores())) as pool:
        for batch in batched(unknown, 2048):
            runs = batched(map(by_place.__getitem__, batch), 32)
            parts = (pool.map if len(batch) > 32 else map)(lambda run: [_hash(at, kept) for at in run], runs)
            known.update(zip(batch, chain.from_iterable(parts), strict=True))
            # A file with another time than at indexing may only have been copied. Its bytes tell, if they are known.
            touched = [place for place in batch if not stamps[place].startswith(by_place[place].version)]
            for place, (stamp, before) in store.last_digests(touched).items():
                if before != known[place] and stamp.split(":")[0] == stamps[place].split(":")[0]:
                    known[place] = _changed(by_place[place].path)
            store.remember_digests(
                (place, stamps[place], sha) for place in batch if isinstance(sha := known[place], str)
            )
    hashed = ((at, known.get(place) or by_path[at.path]) for place, at in zip(places, locations, strict=True))
    return [ImageRef(sha, source, at, str(at)) if isinstance(sha, str) else sha for at, sha in hashed]


def open_image(image: ImageRef, store: Store) -> Picture | Failure:
    picture = read(image.locator) if image.locator else store.read_image(image.sha256)
    return picture if isinstance(picture, Failure) else Picture(picture.data, image.origin)


def read(location: Location) -> Picture | Failure:
    try:
        if location.member:
            return Picture(read_member(location), str(location))
        with open(location.path, "rb", buffering=0) as file:  # noqa: PTH123 (a hot path)
            return Picture(file.read(), location.path)
    except UNREADABLE as error:
        return _unreadable(location.path, error, bool(location.version))


def place_of(location: Location) -> bytes:
    """What the store remembers a hash by."""
    path = location.path if location.version else os.path.abspath(location.path)  # noqa: PTH100 (a hot path)
    return os.fsencode(f"{path}\0{location.offset}" if location.member else path)


def _stamp(path: str, version: str) -> _Hashed:
    try:
        status = os.stat(path)  # noqa: PTH116 (a hot path)
    except OSError as error:
        return _unreadable(path, error, bool(version))
    if not stat.S_ISREG(status.st_mode):
        return Failure(f"{path} is not a regular file")
    if version and not version.startswith(f"{status.st_size}:"):
        return _changed(path)
    return stamp_of(status)


def _changed(path: str) -> Failure:
    return Failure(f"{path} has changed since it was indexed; run `phraselens index` again")


def _unreadable(path: str, error: Exception, indexed: bool) -> Failure:
    advice = "; restore it or run `phraselens index` again" if indexed else ""
    return Failure(f"cannot read {path} ({cause_of(error)}){advice}")


def _hash(location: Location, kept: Kept | None) -> _Hashed:
    try:
        if (location.length if location.member else Path(location.path).stat().st_size) > MAX_IMAGE_BYTES:
            return _TOO_LARGE
    except OSError as error:
        return _unreadable(location.path, error, bool(location.version))
    if isinstance(picture := read(location), Failure):
        return picture
    sha256 = hashlib.sha256(picture.data).hexdigest()
    if kept is not None:
        kept[sha256] = picture.data
    return sha256
