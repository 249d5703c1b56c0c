"""The tables of finished web searches and downloads."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from phraselens.store.folder import Store


class StoredSearch(NamedTuple):
    """`hits` are in rank order, each with `sha256`, `url`, `page`, `title`, `licence` and `fetched_at`.

    `scope` is the endpoint and engine options, `depth` how many images were sought, `exhausted` whether the hits
    ran out first, and `matches` how many hits the service gave, usable or not.
    """

    scope: str
    query: str
    depth: int
    exhausted: bool
    matches: int
    fetched_at: float
    hits: list[dict[str, Any]]

    def reaches(self, depth: int) -> bool:
        return self.exhausted or self.depth >= depth


class SearchTable:
    """The searches of one source."""

    def __init__(self, store: Store, source: str) -> None:
        self.store, self.source = store, source

    def get(self, scope: str, queries: Sequence[str]) -> dict[str, StoredSearch]:
        select = "SELECT * FROM searches WHERE source = ? AND scope = ? AND query IN"
        searches = map(_search, self.store.rows_among(select, [self.source, scope], queries))
        return {search.query: search for search in sorted(searches, key=lambda search: search.fetched_at)}

    def put(self, search: StoredSearch) -> None:
        self.store.database.write(
            "INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [self._row(search)]
        )

    def add_newer(self, searches: Iterable[StoredSearch]) -> None:
        self.store.add_rows("searches", map(self._row, searches))

    def __iter__(self) -> Iterator[StoredSearch]:
        for layer in self.store.layers:
            yield from map(_search, layer.scan("SELECT * FROM searches WHERE source = ?", [self.source]))

    def _row(self, search: StoredSearch) -> tuple[Any, ...]:
        return self.source, *search[:-1], json.dumps(search.hits)


def _search(row: Sequence[Any]) -> StoredSearch:
    _, scope, query, depth, exhausted, matches, fetched_at, hits = row
    return StoredSearch(scope, query, depth, bool(exhausted), matches, fetched_at, json.loads(hits))


class Download(NamedTuple):
    url: str
    sha256: str
    short_side: int
    fetched_at: float


def find_download(store: Store, url: str, since: float) -> Download | None:
    query = "SELECT url, lower(hex(image)), short_side, fetched_at FROM downloads WHERE fetched_at >= ? AND url IN"
    downloads = map(Download._make, store.rows_among(query, [since], [url]))
    return next((download for download in downloads if store.image_path(download.sha256).exists()), None)


def put_download(store: Store, download: Download) -> None:
    row = (download.url, bytes.fromhex(download.sha256), download.short_side, download.fetched_at)
    store.database.write("INSERT OR REPLACE INTO downloads VALUES (?, ?, ?, ?)", [row])
