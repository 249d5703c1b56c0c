"""The numbered images of one collection: a SQLite file that is written once."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from phraselens.contracts import Location
from phraselens.store.database import Database


def write_image_list(path: Path, images: Iterable[Location]) -> None:
    rows = ((number, os.fsencode(at.path), os.fsencode(at.member), *at[2:]) for number, at in enumerate(images))
    with closing(Database(path)) as database:
        database.rows("PRAGMA journal_mode = OFF")
        database.rows("CREATE TABLE images (id INTEGER PRIMARY KEY, path, member, offset, length, version)")
        with database.transaction() as connection:
            connection.executemany("INSERT INTO images VALUES (?, ?, ?, ?, ?, ?)", rows)


class ImageList:
    """`prefix` goes before each stored path."""

    def __init__(self, path: Path, prefix: str) -> None:
        self._database, self._prefix = Database(path, frozen=True), prefix

    def __iter__(self) -> Iterator[Location]:
        return map(self._location, self._database.scan("SELECT * FROM images ORDER BY id"))

    def among(self, column: str, values: Iterable[int | str | bytes]) -> dict[int, Location]:
        """The images whose `id`, `path` or `version` is one of these."""
        rows = self._database.rows_among(f"SELECT * FROM images WHERE {column} IN", (), values)
        return {row[0]: self._location(row) for row in rows}

    def _location(self, row: Any) -> Location:
        _, path, member, offset, length, version = row
        return Location(self._prefix + os.fsdecode(path), os.fsdecode(member), offset, length, version)
