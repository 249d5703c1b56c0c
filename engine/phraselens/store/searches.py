"""The table of finished web searches."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from phraselens.store.folder import Store

NEWER_WINS = """ON CONFLICT DO UPDATE SET depth = excluded.depth, exhausted = excluded.exhausted,
    matches = excluded.matches, fetched_at = excluded.fetched_at, hits = excluded.hits
    WHERE excluded.fetched_at > searches.fetched_at"""
_COLUMNS = "query, depth, exhausted, matches, fetched_at, hits"


class Search(NamedTuple):
    """`hits` are in rank order, each with `sha256`, `url`, `page`, `title`, `licence` and `fetched_at`.

    `depth` is how many images were sought, `exhausted` whether the hits ran out first, and `matches` how
    many hits the service gave, usable or not.
    """

    query: str
    depth: int
    exhausted: bool
    matches: int
    fetched_at: float
    hits: list[dict[str, Any]]

    def reaches(self, depth: int) -> bool:
        return self.exhausted or self.depth >= depth


class SearchTable:
    """The searches of one source under one `scope`: its endpoint and engine options."""

    def __init__(self, store: Store, source: str, scope: str) -> None:
        self.store, self.key = store, (source, scope)

    def get(self, queries: Sequence[str]) -> dict[str, Search]:
        select = f"SELECT {_COLUMNS} FROM searches WHERE source = ? AND scope = ? AND query IN"
        searches = sorted(map(_search, self.store.rows_among(select, self.key, queries)), key=lambda s: s.fetched_at)
        return {search.query: search for search in searches}

    def put(self, search: Search) -> None:
        row = (*self.key, *search[:-1], json.dumps(search.hits))
        self.store.database.write("INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [row])

    def __iter__(self) -> Iterator[Search]:
        for layer in self.store.layers:
            yield from map(
                _search, layer.scan(f"SELECT {_COLUMNS} FROM searches WHERE source = ? AND scope = ?", self.key)
            )


def _search(row: Sequence[Any]) -> Search:
    query, depth, exhausted, matches, fetched_at, hits = row
    return Search(query, depth, bool(exhausted), matches, fetched_at, json.loads(hits))
