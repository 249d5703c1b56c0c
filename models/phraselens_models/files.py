"""Hashing a file, writing one so that it appears only when it is whole, and clearing what killed runs left."""

import glob
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def whole_file(path: Path, sweep: bool = True) -> Iterator[BinaryIO]:
    """A file that it replaces hands on its mode. With `sweep`, what killed runs left of this file is removed."""
    path = path.resolve()
    stem = f".{path.name[:64]}."
    if sweep:
        remove_abandoned(path.parent, f"{glob.escape(stem)}????????.partial")
    partial = path.with_name(f"{stem}{secrets.token_hex(4)}.partial")
    try:
        with ExitStack() as held:
            with open(partial, "xb", opener=lambda name, flags: _open_like(path, name, flags)) as file:
                held.enter_context(in_use(partial))
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _open_like(model: Path, name: str, flags: int) -> int:
    """So that a private file's successor is private from its first byte."""
    if not model.exists():
        return os.open(name, flags, 0o666)
    descriptor = os.open(name, flags, 0o600)
    with suppress(OSError):  # if the group cannot be kept, it stays private
        if sys.platform != "win32":
            os.fchown(descriptor, -1, model.stat().st_gid)
        shutil.copymode(model, name)
    return descriptor


@contextmanager
def in_use(path: Path) -> Iterator[bool]:
    """Holds a lock on a file or folder, which the system drops if the process dies. Gives whether it got one."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # another has it, or this file system has no locks
                stack.callback(os.close, descriptor := os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_locked = True
        yield is_locked


def remove_abandoned(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        with in_use(path) as is_abandoned, suppress(OSError):
            if is_abandoned:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
