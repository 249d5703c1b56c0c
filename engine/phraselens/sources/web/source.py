"""A web search service as a Source, with the store in front of it."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

from phraselens.contracts import Failure, Found, ImageRef, Search, SourceTraits
from phraselens.errors import UsageError
from phraselens.sources.base import BuiltInSource
from phraselens.sources.web.client import Client
from phraselens.sources.web.engines import ENGINES, Engine
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store
from phraselens.store.searches import SearchTable, StoredSearch
from phraselens_models.catalog.weights import offline_by_environment
from phraselens_models.streams import map_ahead

log = logging.getLogger("phraselens")


class WebSource(BuiltInSource):
    is_remote = True

    def __init__(self, name: str, store: Store, options: WebOptions, offline: bool = False) -> None:
        if options.contact is None:
            options = replace(options, contact=os.environ.get("PHRASELENS_CONTACT") or None)
        self.name, self.store, self.options = name, store, options
        self.offline = offline or offline_by_environment()
        if self.offline and options.refresh:
            raise UsageError("--refresh searches again, which an offline run cannot do.")
        self.traits = SourceTraits(name, self.is_remote, version=lambda: f"{options.endpoint} {options.engines}")
        self.table = SearchTable(store, name)
        self.queries_sent = 0  # in the latest run
        self._since = time.time() if options.refresh else 0.0
        self._client: Client | None = None

    @cached_property
    def engine(self) -> Engine:
        """Made on demand, since what is stored can be read without an endpoint."""
        return ENGINES[self.name](self.options)

    @property
    def stopped(self) -> str | None:
        """Why this run sends no more queries, once that is so."""
        return self._client.brake.reason if self._client else None

    @property
    def rate(self) -> float:
        """Search requests a second, or 0 for no limit."""
        return self.engine.rate if self.options.rate is None else self.options.rate

    def offline_copy(self) -> "WebSource":
        return self if self.offline else WebSource(self.name, self.store, self.options, offline=True)

    def start(self) -> Search:
        self.queries_sent = 0
        return self.resume()

    def resume(self) -> Search:
        """It goes on with the same budget of queries."""
        if self.stopped:  # a new run may try a service that the last one gave up on
            self._client = None
        elif self._client:
            self._client.start()
        return self._search

    def images(self) -> dict[str, ImageRef]:
        """All that has been fetched, by hash."""
        return {hit["sha256"]: self._reference(hit) for search in self.table for hit in search.hits}

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        images = self.images()
        return {image: images[image] for image in hashes if image in images}

    def stored(self, queries: Sequence[str], depth: int) -> dict[str, StoredSearch]:
        found = (entry for scope in self.engine.scopes_read for entry in self.table.get(scope, queries).items())
        return {query: search for query, search in found if search.answers(depth) and search.fetched_at >= self._since}

    def found(self, search: StoredSearch, depth: int) -> Found:
        return Found(tuple(map(self._reference, search.hits[:depth])), search.matches)

    def _search(self, phrases: Sequence[str], depth: int) -> Iterator[Found | Failure]:
        stored = self.stored(phrases, depth)
        known_good = next((query for query, search in stored.items() if search.hits), None)
        fresh = self._fetch([phrase for phrase in phrases if phrase not in stored], depth, known_good)
        for phrase in phrases:
            search = stored.get(phrase) or next(fresh)
            if isinstance(search, Failure):
                yield search
            else:
                yield self.found(search, depth)
        next(fresh, None)

    def _reference(self, hit: dict[str, Any]) -> ImageRef:
        return ImageRef(hit["sha256"], self.name, None, hit["url"], hit["title"], hit["page"], hit["licence"])

    def _fetch(self, queries: list[str], depth: int, known_good: str | None) -> Iterator[StoredSearch | Failure]:
        if self.offline:
            reason = f"the store has no {self.name} search of {depth} images for it at {self.engine.scope}"
            yield from [Failure(f"{reason}; run `phraselens fetch` on a connected machine")] * len(queries)
            return
        if not queries:
            return
        client = self._client = self._client or self._connect(known_good)
        budget = self.options.max_queries
        allowed = queries[: None if budget is None else max(0, budget - self.queries_sent)]

        def search(query: str) -> StoredSearch | Failure:
            if isinstance(answer := client.search(query, depth), StoredSearch):
                self.table.put(answer)
            return answer

        for answer in map_ahead(self._pool, search, allowed, 16 * client.connections):
            self.queries_sent += isinstance(answer, StoredSearch) or not client.brake.reason
            yield answer
        if len(allowed) < len(queries):
            stop = client.brake.pull(f"--max-queries {budget} was reached", "Run the command again to go on.")
            yield from [Failure(str(stop))] * (len(queries) - len(allowed))

    def _connect(self, known_good: str | None) -> Client:
        if self.name == "commons" and not self.options.contact and self.options.rate is None:
            log.info("Without --contact, Commons allows 10 requests a minute; with it, 200.")
        client = Client(self.name, self.engine, self.store, self._since, self.rate)
        client.known_good = known_good or client.known_good
        return client

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.connections or self.engine.connections, thread_name_prefix="search")
