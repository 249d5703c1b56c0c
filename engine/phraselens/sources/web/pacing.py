"""Being a good client: the rate limit, retries, and stopping when a service asks or keeps failing."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from phraselens.sources.web.http import TimedOut, Unreachable, WebError

log = logging.getLogger("phraselens")
T = TypeVar("T")
MAX_WAIT_SECONDS = 60
_BACK_OFF_SECONDS = (0.5, 1.0)


class Stopped(Exception):
    """The run sends no more requests."""


class Brake:
    """Shared by all the threads of a source."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._pulled, self._lock = threading.Event(), threading.Lock()

    def pull(self, reason: str, advice: str = "") -> Stopped:
        with self._lock:
            if self.reason is None:
                self.reason = reason
                if advice:
                    log.warning("Stopped searching: %s. %s Finished searches are kept.", reason, advice)
        self._pulled.set()
        return Stopped(self.reason)

    def sleep(self, seconds: float) -> None:
        if self._pulled.wait(max(0, seconds)):
            raise Stopped(self.reason)


class Pacer:
    """Spaces out the requests to one host. A Retry-After holds back every thread.

    Where other hosts can stand in, there is a `patience`: while its turn is further off, requests fail at once.
    """

    def __init__(self, rate: float, brake: Brake, patience: float | None = None) -> None:
        self.interval, self.brake, self.patience = 1 / rate if rate else 0, brake, patience
        self._next, self._lock = 0.0, threading.Lock()

    def call(self, request: Callable[[], T], retries: int = len(_BACK_OFF_SECONDS)) -> T:
        for back_off in _BACK_OFF_SECONDS[:retries]:
            try:
                return self._attempt(request)
            except WebError as error:
                if not error.passing or isinstance(error, TimedOut):
                    raise
                self.brake.sleep(0 if error.wait is not None else back_off)
        return self._attempt(request)

    def _attempt(self, request: Callable[[], T]) -> T:
        self._take_turn()
        try:
            return request()
        except WebError as error:
            if (error.wait or 0) > MAX_WAIT_SECONDS and self.patience is None:
                raise self.brake.pull(
                    f"the server asks for a pause of {error.wait:.0f} s", "Run again later."
                ) from None
            if isinstance(error, Unreachable) and self.interval:  # nothing arrived, so no turn was used
                with self._lock:
                    self._next = min(self._next, time.monotonic())
            if error.wait:
                self.pause(error.wait)
            raise

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def _take_turn(self) -> None:
        while True:
            self.brake.sleep(0)
            with self._lock:
                if (early := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self.interval
                    return
            if self.patience is not None and early > self.patience:
                raise WebError(f"its host is left alone for {early:.0f} s", wait=0)
            self.brake.sleep(early)
