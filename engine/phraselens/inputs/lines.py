"""Bytes to numbered lines: the one place that decodes text."""

import codecs
import gzip
import io
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from phraselens.errors import UsageError, cause_of, missing_file

STDIN = Path("-")
MAX_LINE = 32_000_000
_BAD_BYTE = "\udcff"
_TOO_LONG = f"the line is longer than the limit of {MAX_LINE:,} characters"

codecs.register_error("phraselens.mark", lambda error: (_BAD_BYTE, error.end))


class Line(NamedTuple):
    number: int
    text: str
    problem: str | None = None


_new_line = partial(tuple.__new__, Line)  # several times as fast as the constructor


def input_error(path: Path, line: int, cause: str) -> UsageError:
    return UsageError(f"{'standard input' if path == STDIN else path}, line {line}: {cause}.")


def suffix_of(path: Path) -> str:
    """The suffix that tells a file's format, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[Line]:
    """Every line, blank ones too. A byte-order mark overrides `encoding`."""
    number, held, length = 1, list[str](), 0
    for chunk in _text_chunks(path, encoding):
        *ended, rest = chunk.split("\n")
        needs_care = any(mark in chunk for mark in ("\0", "\ufeff", _BAD_BYTE))
        for text in ended if needs_care else ended[:1]:
            yield _line(number, "".join([*held, text]) if held else text, length + len(text), encoding)
            number, held, length = number + 1, [], 0
        if not needs_care:
            yield from map(_new_line, zip(count(number), ended[1:], repeat(None)))
            number += len(ended[1:])
        length += len(rest)
        held = [*held, rest] if length <= MAX_LINE else []
    if length:
        yield _line(number, "".join(held), length, encoding)


def sound_lines(path: Path, encoding: str = "utf-8") -> Iterator[Line]:
    """The lines of a file that is of no use unless it is whole."""
    for line in read_lines(path, encoding):
        if line.problem:
            raise input_error(path, line.number, line.problem)
        yield line


def read_text(path: Path, encoding: str = "utf-8") -> str:
    text = "".join(_text_chunks(path, encoding))
    if _BAD_BYTE in text or "\0" in text:
        place = text.count("\n", 0, re.search(f"[{_BAD_BYTE}\0]", text).start()) + 1  # type: ignore[union-attr]
        raise input_error(path, place, _wrong_encoding(encoding))
    return text


def read_vocabulary(path: Path, encoding: str = "utf-8") -> list[str]:
    """One entry a line."""
    entries = [" ".join(unicodedata.normalize("NFC", line.text).split()) for line in sound_lines(path, encoding)]
    if not any(entries):
        raise UsageError(f"The vocabulary {path} is empty. Write one label a line.")
    return [entry for entry in entries if entry]


def _line(number: int, text: str, length: int, encoding: str) -> Line:
    if length > MAX_LINE:
        return Line(number, "", _TOO_LONG)
    if "\0" in text:
        return Line(number, "", "it holds a zero byte, so it is not text. For UTF-16, add --encoding utf-16-le")
    if not text.isascii():
        text = text.removeprefix("\ufeff")  # files joined with cat keep their marks
        if _BAD_BYTE in text:
            return Line(number, text.replace(_BAD_BYTE, "\ufffd"), _wrong_encoding(encoding))
    return Line(number, text)


def _wrong_encoding(encoding: str) -> str:
    return f"this is not {encoding} text. Name the file's encoding, for example --encoding cp1252"


def _text_chunks(path: Path, encoding: str) -> Iterator[str]:
    try:
        "".encode(encoding)
        fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
    except LookupError:
        raise UsageError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252, utf-16-le or shift_jis.") from None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(gzip.open(file))
            chunks, _ = webencodings.iter_decode(iter(lambda: file.read1(1 << 18), b""), fallback, "phraselens.mark")
            yield from map(newlines.decode, chunks)
            yield newlines.decode("", final=True)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        if isinstance(error, FileNotFoundError | IsADirectoryError):
            raise missing_file(path) from error
        raise UsageError(
            f"Cannot read {path}: {cause_of(error)}. Check that it is whole, and yours to read."
        ) from error
