"""Downloading a hit's image into the store, each URL once."""

import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from icrawler import Downloader

from phraselens.contracts import Undecodable
from phraselens.sources.web.engines import Hit
from phraselens.sources.web.http import Gone, PoliteSession, Unreachable, WebError
from phraselens.sources.web.pacing import Brake, Pacer
from phraselens.store import Store
from phraselens.store.searches import Download, find_download, put_download
from phraselens_models.images.decoding import decode

MAX_DOWNLOAD_BYTES = 32 << 20
MODEL_SIDE = 224
_DOWNLOAD_SECONDS = 30
_PATIENCE_SECONDS, _UNREACHABLE_SECONDS = 10, 60


class ImageFetcher(Downloader):
    """Downloads made before `since` are not reused."""

    def __init__(
        self, threads: int, session: PoliteSession, store: Store, brake: Brake, since: float, seconds: float | None
    ) -> None:
        super().__init__(threads, signal=None, session=session, storage=store)
        self.store, self.since, self.seconds = store, since, seconds or _DOWNLOAD_SECONDS
        self._pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(0, brake, _PATIENCE_SECONDS))
        self._under_way: dict[str, Future[Download | WebError]] = {}
        self._failed: dict[str, WebError] = {}
        self._guard = threading.Lock()

    def start(self) -> None:
        """A new run tries again what the last one could not get."""
        self._failed = {}

    def download(self, hit: Hit) -> dict[str, Any] | WebError:
        """The stored record of a hit, or why it has no usable image."""
        small = self._shared(hit.thumbnail) if hit.thumbnail else Gone("no thumbnail")
        file = small if isinstance(small, Download) and small.short_side >= MODEL_SIDE else self._shared(hit.url)
        if isinstance(file, WebError) and (isinstance(small, Download) or isinstance(file, Gone)):
            file = small
        if isinstance(file, WebError):
            return file
        about = {"url": hit.url, "page": hit.page, "title": hit.title, "licence": hit.licence}
        return {"sha256": file.sha256, **about, "fetched_from": file.url, "fetched_at": file.fetched_at}

    def _shared(self, url: str) -> Download | WebError:
        """Overlapping spans often want the same image at the same moment."""
        if not url.isprintable():
            return Gone("not a URL")
        mine: Future[Download | WebError] = Future()
        with self._guard:
            if failure := self._failed.get(url):
                return failure
            download = self._under_way.setdefault(url, mine)
        if download is mine:
            try:
                mine.set_result(find_download(self.store, url, self.since) or self._fetch(url))
            except WebError as error:
                self._failed[url] = error.with_traceback(None)
                mine.set_result(error)
            except BaseException as error:
                mine.set_exception(error)
            with self._guard:
                del self._under_way[url]
        return download.result()

    def _fetch(self, url: str) -> Download:
        try:
            with self._guard:
                pacer = self._pacers[urlsplit(url).netloc]
            content = pacer.call(lambda: self.session.fetch(url, MAX_DOWNLOAD_BYTES, self.seconds), retries=1).content
        except ValueError as error:
            raise Gone("not a URL") from error
        except Unreachable:
            pacer.pause(_UNREACHABLE_SECONDS)
            raise
        if isinstance(image := decode(content, min_side=MODEL_SIDE), Undecodable):
            raise WebError("what came is no image; it may be a block page", passing=False)
        file = Download(url, self.store.add_image(content), min(image.size), time.time())
        put_download(self.store, file)
        return file
