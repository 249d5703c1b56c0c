"""Errors whose message is written for the user: the problem, then the fix."""

from itertools import islice
from pathlib import Path

from phraselens_models.errors import ExplainedError, ModelError, ModelUsageError
from phraselens_models.errors import did_you_mean as did_you_mean


class PhraselensError(ExplainedError):
    """The job could not be done."""


class UsageError(PhraselensError):
    """An option or an input file is unusable."""


class ReaderGone(BrokenPipeError):
    """Whatever read the output has all that it wants."""


FAILURES = (PhraselensError, ModelError)
MISTAKES = (UsageError, ModelUsageError)


def missing_file(path: Path, kind: str = "file") -> UsageError:
    if path.is_dir():
        return UsageError(f"{path} is a folder. Give a file in it.")
    try:
        beside = [own.name for own in islice(path.parent.iterdir(), 2000)]
    except OSError:
        beside = []
    near = did_you_mean(path.name, beside)
    return UsageError(f"There is no {kind} {path}. {near or 'Check its name, and the folder that you are in.'}".strip())


def cause_of(error: Exception) -> str:
    """An error in words, without the number and path that the system adds."""
    return (isinstance(error, OSError) and error.strerror) or str(error)
