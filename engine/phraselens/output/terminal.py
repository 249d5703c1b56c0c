"""Messages and progress on standard error, with nothing in them that a terminal would act on."""

import logging
import re
import shutil
import sys
import time
from datetime import timedelta
from typing import Self

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_EVERY_SECONDS, _DRAW_EVERY_SECONDS = 10.0, 0.2


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def clear_progress() -> None:
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")
        sys.stderr.flush()


def say(message: str) -> None:
    clear_progress()
    print(printable(message), file=sys.stderr, flush=True)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class Progress:
    """One line that is redrawn on a terminal, or a plain line now and then in a log."""

    def __init__(self, unit: str, total: int | None = None) -> None:
        self.unit, self.total = unit, total
        self.done = self.images = 0
        self._on_terminal = sys.stderr.isatty()
        self._interval = _DRAW_EVERY_SECONDS if self._on_terminal else _LOG_EVERY_SECONDS
        self._started = self._shown = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        clear_progress()

    def begin(self, unit: str, total: int | None) -> None:
        """Count something else from here on."""
        self.unit, self.total, self.done, self._started = unit, total, 0, 0.0

    def advance(self, count: int = 1) -> None:
        self.done += count
        now = time.monotonic()
        if not self._started:  # the clock starts with the work, so that loading a model does not skew the rate
            self._started = self._shown = now
        if now - self._shown >= self._interval:
            self._shown = now
            if self._on_terminal:
                sys.stderr.write(f"\r{self.describe(now)[: shutil.get_terminal_size().columns - 1]}\x1b[K")
                sys.stderr.flush()
            else:
                say(self.describe(now))

    def note_image(self) -> None:
        """Work that goes on between two units."""
        self.images += 1
        self.advance(0)

    def describe(self, now: float) -> str:
        rate = self.done / max(now - self._started, 1e-9)
        parts = [f"{self.done:,}{f' of {self.total:,}' if self.total else ''} {self.unit}", f"{rate:,.1f} a second"]
        if self.total and rate and self.done <= self.total:
            parts.append(f"{timedelta(seconds=round((self.total - self.done) / rate))} left")
        return ", ".join([*parts, *([f"{self.images:,} images run"] if self.images else [])])
