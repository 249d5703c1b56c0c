"""Where output goes: standard output, or a file that appears only when it is whole."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from phraselens.defaults import WRITTEN_HERE
from phraselens.errors import ReaderGone, UsageError
from phraselens.output.terminal import clear_progress, printable
from phraselens.records import StrPath
from phraselens.sources.collection.layouts import METADATA
from phraselens.sources.files import is_image_name, walk
from phraselens_models.files import whole_file
from phraselens_models.images.decoding import IMAGE_SUFFIXES

_DOCUMENTS = (".xlsx", ".xlsm", ".xls", ".ods", ".docx", ".doc", ".odt", ".pdf", ".zip", ".npy", ".pkl", ".db", ".pack")
_NEVER_WRITTEN = (
    *IMAGE_SUFFIXES,
    ".tar",
    ".tar.gz",
    ".tgz",
    ".zim",
    ".parquet",
    ".sqlite",
    ".safetensors",
    *_DOCUMENTS,
)


class Destination:
    def __init__(self, file: Any) -> None:
        self.file, self.is_terminal = file, file.isatty()

    def write(self, text: str) -> None:
        # In JSON, the escape of a lone surrogate is the right way to write it.
        self.write_bytes(text.encode(errors="backslashreplace"))

    def write_bytes(self, data: bytes) -> None:
        if self.is_terminal:
            clear_progress()
            self.file.write(printable(data.decode()).encode())
            self.file.flush()
        else:
            self.file.write(data)


@contextmanager
def open_destination(path: Path | None, inputs: Iterable[StrPath] = (), form: str = "text") -> Iterator[Destination]:
    with ExitStack() as stack:
        file: Any
        if path is None or str(path) in ("-", "/dev/stdout"):
            file = sys.stdout.buffer
            if form == "parquet" and file.isatty():
                raise UsageError("Parquet is not for a terminal. Give -o FILE.parquet.")
        elif path.exists() and not (path.is_file() or path.is_dir()):  # a pipe or a device
            file = stack.enter_context(path.open("wb"))
        else:
            file = stack.enter_context(whole_file(_checked(path, inputs, form)))
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        try:
            yield Destination(file)
            file.flush()
        except BrokenPipeError as error:
            if path is not None and str(path) not in ("-", "/dev/stdout") and not path.is_fifo():
                raise
            raise ReaderGone from error


def _checked(path: Path, inputs: Iterable[StrPath], form: str) -> Path:
    target = path.resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise UsageError(
            f"Cannot write {path}: it is a folder, or its folder does not exist. Make that, or name a file."
        )
    if path.name.lower().endswith(_NEVER_WRITTEN) and path.suffix.lower() != f".{form}":
        raise UsageError(f"Here -o writes {form}, not {path.suffix} files. Choose another name.")
    if form == "parquet" and target.exists() and _is_others_parquet(target):
        raise UsageError(f"-o {path} would replace a Parquet file that phraselens did not write. Choose another name.")
    if _holds_captions(target):
        raise UsageError(f"-o {path} would be, or replace, the captions of the images there. Choose another name.")
    if target.exists():
        status = target.stat()
        for source in inputs:
            with suppress(OSError):
                if os.path.samestat(status, os.fstat(0) if str(source) == "-" else Path(source).stat()):
                    raise UsageError(
                        f"-o {path} would replace an input, or the captions of a collection. Choose another name."
                    )
    return target


def _is_others_parquet(path: Path) -> bool:
    import pyarrow.parquet as pq

    with suppress(OSError, ValueError):
        return WRITTEN_HERE.encode() not in (pq.read_metadata(path).metadata or {})
    return False


def _holds_captions(path: Path) -> bool:
    if path.suffix.lower() == ".txt":
        beside = (
            Path(f"{path.with_suffix('')}{case(end)}") for end in ("", *IMAGE_SUFFIXES) for case in (str, str.upper)
        )
        return any(is_image_name(image.name) and image.is_file() for image in beside)
    return path.name.lower() in METADATA and any(map(is_image_name, islice(walk(str(path.parent)), 1000)))
