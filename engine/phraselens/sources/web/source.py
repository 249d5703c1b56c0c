"""A web search service as a Source, with the store in front of it."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from phraselens.errors import UsageError
from phraselens.sources.base import Hits
from phraselens.sources.web.client import Client
from phraselens.sources.web.engines import ENGINES
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store
from phraselens.store.searches import Search, SearchTable
from phraselens_models import Failure, Picture
from phraselens_models.streams import map_ahead
from phraselens_models.weights import offline_by_environment

log = logging.getLogger("phraselens")


class WebSource:
    is_remote = True

    def __init__(self, name: str, store: Store, options: WebOptions, offline: bool = False) -> None:
        self.name, self.store, self.options = name, store, options
        self.offline = offline or offline_by_environment()
        if self.offline and options.refresh:
            raise UsageError("--refresh searches again, which an offline run cannot do.")
        self.engine = ENGINES[name](options)
        self.table = SearchTable(store, name, self.engine.scope)
        self.queries_sent = 0
        self._since = time.time() if options.refresh else 0.0
        self._urls: dict[str, str] = {}
        self._client: Client | None = None

    @property
    def stopped(self) -> str | None:
        """Why this run sends no more queries, once that is so."""
        return self._client.brake.reason if self._client else None

    def forget(self) -> None:
        """A new run may try a service that the last one gave up on."""
        if self.stopped:
            self._client = None

    def stored(self, queries: Sequence[str], depth: int) -> dict[str, Search]:
        found = self.table.get(queries).items()
        return {query: search for query, search in found if search.reaches(depth) and search.fetched_at >= self._since}

    def search(self, phrases: Sequence[str], depth: int) -> Iterator[Hits | Failure]:
        stored = self.stored(phrases, depth)
        known_good = next((query for query, search in stored.items() if search.hits), None)
        fresh = self._fetch([phrase for phrase in phrases if phrase not in stored], depth, known_good)
        for phrase in phrases:
            search = stored.get(phrase) or next(fresh)
            if isinstance(search, Failure):
                yield search
                continue
            self._urls.update((hit["sha256"], hit["url"]) for hit in search.hits[:depth])
            yield Hits(tuple(hit["sha256"] for hit in search.hits[:depth]), search.matches)
        next(fresh, None)

    def read(self, image: str) -> Picture | Failure:
        picture = self.store.read_image(image)
        return picture if isinstance(picture, Failure) else picture._replace(origin=self._urls.get(image, ""))

    def _fetch(self, queries: list[str], depth: int, known_good: str | None) -> Iterator[Search | Failure]:
        if self.offline:
            reason = f"the store has no {self.name} search of {depth} images for it at {self.engine.scope}"
            yield from [Failure(f"{reason}; run `phraselens fetch` on a connected machine")] * len(queries)
            return
        if not queries:
            return
        client = self._client = self._client or self._connect(known_good)
        budget = self.options.max_queries
        allowed = queries[: None if budget is None else max(0, budget - self.queries_sent)]

        def search(query: str) -> Search | Failure:
            if isinstance(answer := client.search(query, depth), Search):
                self.table.put(answer)
            return answer

        for answer in map_ahead(self._pool, search, allowed, 16 * client.connections):
            self.queries_sent += isinstance(answer, Search) or not client.brake.reason
            yield answer
        if len(allowed) < len(queries):
            stop = client.brake.pull(f"--max-queries {budget} was reached", "Run the command again to go on.")
            yield from [Failure(str(stop))] * (len(queries) - len(allowed))

    def _connect(self, known_good: str | None) -> Client:
        if self.name == "commons" and not self.options.contact and self.options.rate is None:
            log.info("Without --contact, Commons allows 10 requests a minute; with it, 200.")
        client = Client(self.name, self.engine, self.store, self._since)
        client.known_good = known_good or client.known_good
        return client

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.connections or self.engine.connections, thread_name_prefix="search")
