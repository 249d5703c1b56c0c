"""A store's folder, and the read-only store that may stand behind it."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import platformdirs

from phraselens.contracts import Failure, Picture
from phraselens.errors import UsageError
from phraselens.records import StrPath
from phraselens.store.database import FILENAME, Database
from phraselens_models.files import sha256_of, whole_file
from phraselens_models.streams import batched

_NEWER_SEARCH_WINS = """DO UPDATE SET depth = excluded.depth, exhausted = excluded.exhausted,
    matches = excluded.matches, fetched_at = excluded.fetched_at, hits = excluded.hits,
    refusals_checked = excluded.refusals_checked WHERE excluded.fetched_at > searches.fetched_at"""


def is_sha256(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{64}", text) is not None


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever a file's bytes may have: unlike the modification time, ctime cannot be set back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def store_folder(path: StrPath | None) -> Path:
    chosen = path or os.environ.get("PHRASELENS_STORE") or platformdirs.user_data_path("phraselens", False)
    return Path(chosen).expanduser().absolute()


class Store:
    """`path` defaults to `$PHRASELENS_STORE`, else the user's data folder. `base` is read but never written."""

    def __init__(self, path: StrPath | None = None, base: StrPath | None = None) -> None:
        self.path = store_folder(path)
        self.layers: list[Database] = [_open_frozen(Path(base).expanduser().absolute(), self.path)] if base else []
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise UsageError(f"Cannot make a store at {self.path} ({error.strerror}). Use another --store.") from error
        self.database = Database(self.path / FILENAME)
        self.database.migrate()
        self.layers.insert(0, self.database)
        self.folders = [layer.path.parent for layer in self.layers]

    @classmethod
    def of(cls, store: "Store | StrPath | None") -> "Store":
        return store if isinstance(store, Store) else cls(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for layer in self.layers:
            layer.close()

    def rows_among(self, query: str, parameters: Sequence[Any], keys: Sequence[Any]) -> Iterator[Any]:
        """Matching rows of the base store and then of this one, so that in a dict this one wins."""
        for layer in reversed(self.layers):
            yield from layer.rows_among(query, parameters, keys)

    def rows(self, table: str) -> Iterator[Any]:
        """A whole table, of this store and then of the base store."""
        return (row for layer in self.layers for row in layer.scan(f"SELECT * FROM {table}"))

    def add_rows(self, table: str, rows: Iterable[Sequence[Any]], replace: bool = False) -> None:
        """Without `replace`, what is there stays, except that the newer search wins."""
        conflict = _NEWER_SEARCH_WINS if table == "searches" else "DO NOTHING"
        for batch in batched(rows, 10_000):
            into = f"INTO {table} VALUES ({', '.join('?' * len(batch[0]))})"
            self.database.write(f"REPLACE {into}" if replace else f"INSERT {into} ON CONFLICT {conflict}", batch)

    def count(self, table: str) -> int:
        return self.database.rows(f"SELECT count(*) FROM {table}")[0][0]

    def searches_by_source(self) -> dict[str, int]:
        return dict(self.database.rows("SELECT source, count(*) FROM searches GROUP BY source"))

    def damage(self) -> list[str]:
        return [row for (row,) in self.database.rows("PRAGMA integrity_check") if row != "ok"]

    def places_of(self, hashes: Iterable[str]) -> list[bytes]:
        """Where files with these hashes have been seen."""
        digests = [bytes.fromhex(sha256) for sha256 in hashes if is_sha256(sha256)]
        return [place for (place,) in self.rows_among("SELECT place FROM digests WHERE sha256 IN", (), digests)]

    def known_digests(self, stamps: dict[bytes, str]) -> dict[bytes, str]:
        """The SHA-256 of each place whose stamp is the one that it had when it was hashed."""
        rows = self.rows_among("SELECT place, stamp, sha256 FROM digests WHERE place IN", (), list(stamps))
        return {place: sha256.hex() for place, stamp, sha256 in rows if stamps[place] == stamp}

    def last_digests(self, places: Sequence[bytes]) -> dict[bytes, tuple[str, str]]:
        """The stamp and the SHA-256 that each place had when it was last hashed."""
        rows = self.rows_among("SELECT place, stamp, sha256 FROM digests WHERE place IN", (), places)
        return {place: (stamp, sha256.hex()) for place, stamp, sha256 in rows}

    def remember_digests(self, digests: Iterable[tuple[bytes, str, str]]) -> None:
        rows = [(place, stamp, bytes.fromhex(sha256)) for place, stamp, sha256 in digests]
        self.database.write("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", rows)

    def digest(self, path: Path) -> str:
        """A file's SHA-256, read once and then known until the file changes."""
        place, stamp = os.fsencode(path.resolve()), stamp_of(path.stat())
        if not (sha256 := self.known_digests({place: stamp}).get(place)):
            sha256 = sha256_of(path)
            self.remember_digests([(place, stamp, sha256)])
        return sha256

    def has_hashed(self, path: Path) -> bool:
        return bool(self.known_digests({os.fsencode(path.resolve()): stamp_of(path.stat())}))

    def image_path(self, sha256: str) -> Path:
        """Where a downloaded or unpacked image lies, or would be put."""
        paths = [folder / "images" / sha256[:2] / sha256 for folder in self.folders]
        return next((path for path in paths[1:] if path.exists()), paths[0])

    def read_image(self, sha256: str) -> Picture | Failure:
        with suppress(OSError):
            if is_sha256(sha256):
                return Picture(self.image_path(sha256).read_bytes())
        return Failure(f"the image {sha256} is missing from the store; unpack it again, or fetch it with --refresh")

    def add_image(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        path = self.image_path(sha256)
        if not path.exists() or path.read_bytes() != data:
            path = self.path / "images" / sha256[:2] / sha256
            path.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(path, sweep=False) as file:
                file.write(data)
        return sha256

    def remove_images(self, hashes: Iterable[str]) -> None:
        own = [sha256 for sha256 in hashes if is_sha256(sha256)]
        self.database.write("DELETE FROM downloads WHERE image = ?", [(bytes.fromhex(sha256),) for sha256 in own])
        for sha256 in own:
            (self.path / "images" / sha256[:2] / sha256).unlink(missing_ok=True)

    def name_collection(self, name: str, folder: Path) -> None:
        self.database.write("INSERT OR REPLACE INTO collections VALUES (?, ?)", [(name, folder.name)])

    def forget_collection(self, name: str) -> None:
        self.database.write("DELETE FROM collections WHERE name = ?", [(name,)])

    def forget_searches(self, source: str) -> None:
        self.database.rows("PRAGMA secure_delete = ON")  # they hold fragments of the user's text
        self.database.write("DELETE FROM searches WHERE source = ?", [(source,)])

    def collections(self) -> dict[str, Path]:
        """Each collection's name and the folder of its current index."""
        return {
            name: layer.path.parent / "collections" / folder
            for layer in reversed(self.layers)
            for name, folder in layer.rows("SELECT name, folder FROM collections ORDER BY name")
        }


def _open_frozen(folder: Path, own: Path) -> Database:
    if not (folder / FILENAME).is_file():
        raise UsageError(f"There is no store at {folder}. Give --base-store the folder that holds store.sqlite.")
    if folder.resolve() == own.resolve():
        raise UsageError("--base-store and --store are the same folder. Give each shard a --store of its own.")
    log = folder / f"{FILENAME}-wal"
    if log.exists() and log.stat().st_size:
        raise UsageError(
            f"The base store {folder} is in use, or its last run was cut short. "
            "When no run writes to it, settle it with `phraselens info --store` on that folder."
        )
    database = Database(folder / FILENAME, frozen=True)
    database.view_as_current()
    return database
