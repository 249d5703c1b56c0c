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
from phraselens.sources.web.http import PoliteSession, WebError
from phraselens.sources.web.pacing import Brake, Pacer
from phraselens.store import Store
from phraselens.store.searches import Download, find_download, put_download
from phraselens_models.images.decoding import decode

MAX_DOWNLOAD_BYTES = 32 << 20
MODEL_SIDE = 224
_DOWNLOAD_SECONDS = 30


class ImageFetcher(Downloader):
    """Downloads made before `since` are not reused."""

    def __init__(
        self, threads: int, session: PoliteSession, store: Store, brake: Brake, since: float, seconds: float | None
    ) -> None:
        super().__init__(threads, signal=None, session=session, storage=store)
        self.store, self.since, self.seconds = store, since, seconds or _DOWNLOAD_SECONDS
        self._pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(0, brake))
        self._under_way: dict[str, Future[Download | None]] = {}
        self._dead: set[str] = set()
        self._guard = threading.Lock()

    def download(self, hit: Hit) -> dict[str, Any] | None:
        """The stored record of a hit, or None if it has no usable image. A passing failure raises WebError."""
        file = self._shared(hit.thumbnail) if hit.thumbnail else None
        if file is None or file.short_side < MODEL_SIDE:
            file = self._shared(hit.url) or file
        if file is None:
            return None
        about = {"url": hit.url, "page": hit.page, "title": hit.title, "licence": hit.licence}
        return {"sha256": file.sha256, **about, "fetched_from": file.url, "fetched_at": file.fetched_at}

    def _shared(self, url: str) -> Download | None:
        """Overlapping spans often want the same image at the same moment."""
        mine: Future[Download | None] = Future()
        with self._guard:
            if url in self._dead or not url.isprintable():
                return None
            download = self._under_way.setdefault(url, mine)
        if download is mine:
            try:
                mine.set_result(find_download(self.store, url, self.since) or self._fetch(url))
            except BaseException as error:
                mine.set_exception(error)
            with self._guard:
                del self._under_way[url]
                if not mine.exception() and mine.result() is None:
                    self._dead.add(url)
        return download.result()

    def _fetch(self, url: str) -> Download | None:
        try:
            with self._guard:
                pacer = self._pacers[urlsplit(url).netloc]
            content = pacer.call(lambda: self.session.fetch(url, MAX_DOWNLOAD_BYTES, self.seconds), retries=1).content
        except ValueError:
            return None
        except WebError as error:
            if error.passing:
                raise WebError(f"an image could not be downloaded ({error})") from error
            return None
        if isinstance(image := decode(content, min_side=MODEL_SIDE), Undecodable):
            return None
        file = Download(url, self.store.add_image(content), min(image.size), time.time())
        put_download(self.store, file)
        return file
