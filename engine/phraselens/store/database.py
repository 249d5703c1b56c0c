"""The store's SQLite file: its schema, its format version, and safe access from threads and processes."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from phraselens.errors import PhraselensError, UsageError
from phraselens_models.streams import batched

FORMAT_VERSION = 3
FILENAME = "store.sqlite"
_PATIENCE_SECONDS = 600
MalformedRow = sqlite3.Error
_FORMAT_1 = (
    """CREATE TABLE labels (model TEXT, image BLOB, name TEXT, class_id TEXT, confidence REAL,
        PRIMARY KEY (model, image)) WITHOUT ROWID""",
    "CREATE TABLE embeddings (model TEXT, image BLOB, vector BLOB, PRIMARY KEY (model, image))",
    "CREATE TABLE undecodable (decoder INTEGER, image BLOB, reason TEXT, PRIMARY KEY (decoder, image)) WITHOUT ROWID",
    "CREATE TABLE digests (place BLOB PRIMARY KEY, stamp TEXT, sha256 BLOB) WITHOUT ROWID",
    """CREATE TABLE searches (source TEXT, scope TEXT, query TEXT, depth INTEGER, exhausted INTEGER, matches INTEGER,
        fetched_at REAL, hits TEXT, PRIMARY KEY (source, scope, query))""",
    "CREATE TABLE downloads (url TEXT PRIMARY KEY, image BLOB, short_side INTEGER, fetched_at REAL) WITHOUT ROWID",
    "CREATE INDEX downloads_by_image ON downloads (image)",
    "CREATE TABLE collections (name TEXT PRIMARY KEY, folder TEXT)",
)
_FORMAT_2 = (
    "ALTER TABLE labels ADD COLUMN tied TEXT",
    "ALTER TABLE searches ADD COLUMN refusals_checked INTEGER DEFAULT 0",
    "CREATE TABLE failed_downloads (url TEXT PRIMARY KEY, failed_at REAL) WITHOUT ROWID",
)
_FORMAT_3 = ("ALTER TABLE labels ADD COLUMN others TEXT",)
# Entry N takes a store from format N to the next. A store that cannot be written gets views instead.
_MIGRATIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
_VIEWS = {
    1: (
        "CREATE TEMP VIEW labels AS SELECT *, NULL AS tied, NULL AS others FROM main.labels",
        "CREATE TEMP VIEW searches AS SELECT *, 0 AS refusals_checked FROM main.searches",
    ),
    2: ("CREATE TEMP VIEW labels AS SELECT *, NULL AS others FROM main.labels",),
}


class Database:
    """With `frozen`, the file is read without locks, which is safe on any file system while nothing writes it."""

    def __init__(self, path: Path, frozen: bool = False) -> None:
        self.path = path
        self._lock = threading.RLock()
        address = path.absolute().as_uri() + ("?immutable=1" if frozen else "")
        with self._explained():
            self._connection = sqlite3.connect(
                address, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )

    def version(self) -> int:
        [(version,)] = self.rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{self.path.parent} is a store of format {version}, and this version of phraselens reads format "
                f"{FORMAT_VERSION}. Upgrade phraselens, or use another --store."
            )
        return version

    def migrate(self) -> None:
        if self.version() < FORMAT_VERSION:
            self._switch_to_wal()
            with self.transaction() as connection:
                for statement in chain(*_MIGRATIONS[self.version() :]):  # another process may have been first
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.rows("PRAGMA synchronous = NORMAL")

    def view_as_current(self) -> None:
        for view in _VIEWS.get(self.version(), ()):
            self.rows(view)

    def _switch_to_wal(self) -> None:
        deadline = time.monotonic() + 30
        with self._explained():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:  # this one statement does not wait for a lock
                    if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._explained():
            return self._connection.execute(query, parameters).fetchall()

    def scan(self, query: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Rows one at a time, for results too large to hold."""
        with self._explained():
            yield from self._connection.execute(query, parameters)

    def rows_among(self, query: str, parameters: Sequence[Any], keys: Iterable[Any]) -> Iterator[Any]:
        """The rows of a query that ends in `IN`, for any number of keys."""
        for batch in batched(keys, 1000):
            yield from self.rows(f"{query} ({','.join('?' * len(batch))})", [*parameters, *batch])

    def write(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self.transaction() as connection:
                connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            cause = vars(error).get("sqlite_errorname", "")  # the module's own errors have none
            if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                advice = "The disk is probably full. Free some space and run the command again; finished work is kept."
            elif cause.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                advice = "The file is damaged. Restore it, or use another --store."
            elif cause.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
                advice = "Use a --store that you can write; --base-store reads one that you cannot."
            else:
                raise
            raise PhraselensError(f"Cannot use {self.path} ({error}). {advice}") from error
