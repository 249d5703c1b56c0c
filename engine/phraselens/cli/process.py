"""What only a command line may do to its process: signals, allocator settings and the exit status."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from phraselens.errors import FAILURES, MISTAKES, ReaderGone

INCOMPLETE = 3
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


class Run:
    """The state of this process's one command."""

    debug = False
    status: int | None = None
    cleanup = ExitStack()
    stores: tuple[Path | None, ...] = ()
    typed_options: tuple[str, ...] = ()  # by their long names


class _Signalled(BaseException):
    pass


class _Messages(io.FileIO):
    """Standard error. A job goes on when nothing reads its messages."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or 0
        except OSError:
            return len(data)


def run_process(command_line: Callable[[], object]) -> None:
    encoding = sys.stderr.encoding if sys.stderr else None
    if not sys.stderr:  # or the next file to be opened would take its number
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    sys.stderr = io.TextIOWrapper(_Messages(2, "w", closefd=False), encoding, "backslashreplace", write_through=True)
    atexit.register(_skip_teardown)  # first, so that it runs last
    try:
        with Run.cleanup:
            command_line()
    except SystemExit as leaving:
        Run.status = leaving.code if isinstance(leaving.code, int) else None
        raise
    except _Signalled as stop:
        _leave_now(128 + stop.args[0], "Stopped. Run the same command to go on from here.")
    except Exception as error:
        if Run.debug:
            raise
        status, message = _explain(error)
        _leave_now(status, f"Error: {message}")


def _skip_teardown() -> None:
    """Taking torch and OpenVINO apart would add half a second to every command."""
    if Run.status is not None:
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
            os._exit(Run.status)


def run_command(command: Callable[[], object]) -> None:
    from phraselens.output.terminal import MessageHandler

    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logger = logging.getLogger("phraselens")
    logger.handlers, logger.propagate = [MessageHandler()], False
    logger.setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    tune_process()
    try:
        command()
    except ReaderGone:
        Run.cleanup.close()
        os._exit(0)


def tune_process() -> None:
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # or idle threads spin, and slow any other job on these cores
    gc.set_threshold(200_000, 20, 100)  # chunks make millions of short-lived tuples, and few cycles
    if sys.platform == "linux":
        import ctypes

        # Or glibc hands each layer's activations back to the kernel and faults them in again.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for setting, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 1 << 30), (_M_TOP_PAD, 64 << 20)):
                mallopt(setting, size)


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise _Signalled(number)


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, FAILURES):
        return 2 if isinstance(error, MISTAKES) else 1, error.message
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return 1, "The disk is full. Free some space and run the command again; finished work is kept."
    if isinstance(error, OSError) and error.filename:
        return 1, f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return 1, "Out of memory. Lower --batch-size or --workers."
    first_line = str(error).partition("\n")[0]
    return 1, f"unexpected {type(error).__name__}: {first_line}. Add --debug for the traceback."


def _leave_now(status: int, message: str) -> NoReturn:
    """Everything is saved by now, so do not wait for threads that are still on the network."""
    from phraselens.output.terminal import say

    with suppress(OSError):
        say(message)
        sys.stdout.flush()
    if "ray" in sys.modules:
        sys.modules["ray"].shutdown()
    os._exit(status)
