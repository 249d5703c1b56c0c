"""The numbered images of one collection: a SQLite file that is written once."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from phraselens.contracts import Location
from phraselens.store.database import Database


def write_image_list(path: Path, images: Iterable[tuple[Any, ...]]) -> None:
    """Each is a `Location`, or its fields."""
    rows = (
        (number, os.fsencode(at[0]), os.fsencode(at[1]) if at[1] else b"", *at[2:5]) for number, at in enumerate(images)
    )
    with closing(Database(path)) as database:
        database.rows("PRAGMA journal_mode = OFF")
        database.rows("CREATE TABLE images (id INTEGER PRIMARY KEY, path, member, offset, length, version)")
        with database.transaction() as connection:
            connection.executemany("INSERT INTO images VALUES (?, ?, ?, ?, ?, ?)", rows)


def seek_points_of(folder: Path, archive: str) -> Path:
    """Where the index in `folder` keeps those of one of its gzip files."""
    return folder / f"{hashlib.sha256(os.fsencode(archive)).hexdigest()[:24]}.seek"


class ImageList:
    """`prefix` goes before each stored path."""

    def __init__(self, path: Path, prefix: str) -> None:
        self._database, self._prefix = Database(path, frozen=True), prefix

    def __iter__(self) -> Iterator[Location]:
        return map(self._location, self._database.scan("SELECT * FROM images ORDER BY id"))

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's path and version."""
        rows = self._database.scan("SELECT DISTINCT path, version FROM images")
        return ((self._prefix + os.fsdecode(path), version) for path, version in rows)

    def among(self, column: str, values: Iterable[int | str | bytes]) -> dict[int, Location]:
        """The images whose `id`, `path` or `version` is one of these."""
        rows = self._database.rows_among(f"SELECT * FROM images WHERE {column} IN", (), values)
        return {row[0]: self._location(row) for row in rows}

    def _location(self, row: Any) -> Location:
        _, path, member, offset, length, version = row
        name = os.fsdecode(path)
        seek_points = str(seek_points_of(self._database.path.parent, name)) if name[-2:].lower() == "gz" else ""
        return Location(self._prefix + name, os.fsdecode(member), offset, length, version, seek_points)
