"""The tables of finished web searches and downloads."""

import json
import time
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
    refusals_checked: bool = False

    def answers(self, depth: int) -> bool:
        """Format 1 took a search whose downloads were all refused for one without images."""
        is_doubtful = self.matches and not self.hits and not self.refusals_checked
        return (self.exhausted or self.depth >= depth) and not is_doubtful


class SearchTable:
    """The searches of one source."""

    def __init__(self, store: Store, source: str) -> None:
        self.store, self.source = store, source

    def get(self, scope: str, queries: Sequence[str]) -> dict[str, StoredSearch]:
        select = "SELECT * FROM searches WHERE source = ? AND scope = ? AND query IN"
        searches = map(_search, self.store.rows_among(select, [self.source, scope], queries))
        return {search.query: search for search in sorted(searches, key=lambda search: search.fetched_at)}

    def scopes(self) -> list[str]:
        rows = self.store.rows_among("SELECT DISTINCT scope FROM searches WHERE source IN", (), [self.source])
        return sorted({scope for (scope,) in rows})

    def put(self, search: StoredSearch) -> None:
        self.store.database.write(
            "INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [self._row(search)]
        )

    def add_newer(self, searches: Iterable[StoredSearch]) -> None:
        self.store.add_rows("searches", map(self._row, searches))

    def __iter__(self) -> Iterator[StoredSearch]:
        for layer in self.store.layers:
            yield from map(_search, layer.scan("SELECT * FROM searches WHERE source = ?", [self.source]))

    def _row(self, search: StoredSearch) -> tuple[Any, ...]:
        return self.source, *search[:-2], json.dumps(search.hits), search.refusals_checked


def _search(row: Sequence[Any]) -> StoredSearch:
    _, scope, query, depth, exhausted, matches, fetched_at, hits, checked = row
    return StoredSearch(scope, query, depth, bool(exhausted), matches, fetched_at, json.loads(hits), bool(checked))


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


def note_failed_download(store: Store, url: str) -> float:
    """When the download of this URL first failed."""
    store.add_rows("failed_downloads", [(url, time.time())])
    return store.database.rows("SELECT failed_at FROM failed_downloads WHERE url = ?", [url])[0][0]
