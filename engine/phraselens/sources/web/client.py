"""Running one search to its end: pages, matching, downloads, and telling no hits from a failure."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from phraselens.contracts import Failure
from phraselens.errors import UsageError
from phraselens.sources.web.downloads import ImageFetcher
from phraselens.sources.web.engines import Engine, Hit, Page
from phraselens.sources.web.http import Gone, PoliteSession, TimedOut, Unreachable, WebError
from phraselens.sources.web.pacing import Brake, Pacer, Stopped
from phraselens.store import Store
from phraselens.store.searches import StoredSearch, note_failed_download
from phraselens.text import holds_phrase

MAX_REPLY_BYTES = 8 << 20
MAX_PAGES = 3
_REPLY_SECONDS = 10
_FAILURES_BEFORE_A_CHECK = 3
_REFUSALS_A_SEARCH, _REFUSED_SEARCHES_BEFORE_STOPPING = 20, 10
_KNOWN_GOOD = "red panda"


class Client:
    def __init__(self, name: str, engine: Engine, store: Store, since: float, rate: float) -> None:
        options = engine.options
        self.name, self.engine, self.store, self.brake = name, engine, store, Brake()
        self._started_at = time.time()
        self.connections = options.connections or engine.connections
        downloads = 2 * options.connections if options.connections else engine.downloads
        self.session = PoliteSession(options.endpoint, options.contact, self.connections + downloads)
        self.pacer = Pacer(rate, self.brake)
        self.fetcher = ImageFetcher(downloads, self.session, store, self.brake, since, options.timeout)
        self.downloads = ThreadPoolExecutor(downloads, thread_name_prefix="download")
        self.known_good = _KNOWN_GOOD
        self._failed_searches = self._refused_searches = 0
        self._checking, self._checked = threading.Lock(), (0.0, True)

    def search(self, query: str, depth: int) -> StoredSearch | Failure:
        try:
            try:
                return self._search(query, depth)
            except WebError as error:
                self._count_failure(error)
                return Failure(str(error))
        except (Stopped, UsageError) as error:
            return Failure(str(error))

    def start(self) -> None:
        self.fetcher.start()
        self._started_at = time.time()

    def _search(self, query: str, depth: int) -> StoredSearch | Failure:
        """The next hit takes the place of one that gives no image."""
        matched: list[Hit] = []
        hits, kept, failed = self._matching_hits(query, matched), dict[str, dict[str, Any]](), dict[str, WebError]()
        while len(kept) < depth and (batch := list(islice(hits, depth - len(kept)))):
            for hit, record in zip(batch, self.downloads.map(self.fetcher.download, batch), strict=True):
                if isinstance(record, dict):
                    kept.setdefault(record["sha256"], record)
                elif not isinstance(record, Gone):
                    failed[hit.url] = record
            if not kept and len(failed) >= _REFUSALS_A_SEARCH:
                break
        if kept:
            self._refused_searches = 0
        if len(kept) < depth and (error := self._doubt(failed, has_images=bool(kept))):
            return Failure(f"an image could not be downloaded ({error})")
        if matched:
            self.known_good = query
        self._failed_searches = 0
        exhausted, records = len(kept) < depth, list(kept.values())
        return StoredSearch(self.engine.scope, query, depth, exhausted, len(matched), time.time(), records, True)

    def _doubt(self, failed: dict[str, WebError], has_images: bool) -> WebError | None:
        """Why too few images are not yet the answer. A download that also failed in an earlier run is given up."""
        if has_images:
            passing = [(note_failed_download(self.store, url), error) for url, error in failed.items() if error.passing]
            return next((error for failed_at, error in passing if failed_at >= self._started_at), None)
        error = next(iter(failed.values()), None)
        if len({urlsplit(url).netloc for url in failed}) > 1:  # one host's trouble is not the network's
            self._refused_searches += 1
            if self._refused_searches >= _REFUSED_SEARCHES_BEFORE_STOPPING:
                self.brake.pull(f"downloads keep failing: {error}", "Check the network and run again.")
        return error

    def _matching_hits(self, query: str, matched: list[Hit]) -> Iterator[Hit]:
        """Hits in rank order, asking for a further page only when it is needed. `matched` collects them."""
        trouble = ""
        for number in range(MAX_PAGES):
            page = self._page(query, number)
            new = self._new_matches(query, page, matched)
            if self.engine.has_false_empties and not (new or page.trouble or (matched and page.hits)):
                page = self._page(query, number)
                new = self._new_matches(query, page, matched)
                if not (new or matched or self._service_works()):
                    raise WebError("even a known-good query gets no hits, so this may be a block", passing=False)
            matched += new
            trouble = trouble or page.trouble
            yield from (hit for hit in new if hit.url)
            if page.is_last or not new:
                break
        if trouble:
            raise WebError(trouble, passing=False)

    def _new_matches(self, query: str, page: Page, matched: list[Hit]) -> list[Hit]:
        seen = {hit.url for hit in matched if hit.url}
        return [
            hit
            for hit in page.hits
            if hit.url not in seen
            and (self.engine.enforces_quotes or holds_phrase(hit.title, query) or holds_phrase(hit.description, query))
        ]

    def _page(self, query: str, number: int, retries: int = 2) -> Page:
        url, seconds = self.engine.request(query, number), self.engine.options.timeout or _REPLY_SECONDS

        def ask() -> Page:
            reply = self.session.fetch(url, MAX_REPLY_BYTES, seconds, self.engine.block_redirects)
            try:
                return self.engine.parse(reply)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise WebError("the reply has an unknown shape", passing=False) from error

        return self.pacer.call(ask, retries)

    def _service_works(self) -> bool:
        """Whether a known-good query gets hits now. Threads that ask together share one check."""
        asked_at = time.monotonic()
        with self._checking:
            if self._checked[0] < asked_at:
                started_at, query = time.monotonic(), self.known_good
                self._checked = (started_at, bool(self._new_matches(query, self._page(query, 0, retries=1), [])))
            return self._checked[1]

    def _count_failure(self, error: WebError) -> None:
        if isinstance(error, Unreachable):
            self.brake.pull(str(error), "Check the network, the proxy variables and --endpoint, or use --offline.")
        self._failed_searches += 1
        if self._failed_searches < _FAILURES_BEFORE_A_CHECK and not isinstance(error, TimedOut):
            return
        try:  # a few bad queries must not bar the way to the good ones behind them
            works = self._service_works() or not self.engine.has_false_empties
        except WebError:
            works = False
        if works:
            self._failed_searches = 0
        else:
            self.brake.pull(f"{self.name} keeps failing ({error})", self.engine.advice)
