"""Errors whose message is written for the user: the problem, then the fix."""

from phraselens_models.types import ModelError, ModelUsageError
from phraselens_models.types import did_you_mean as did_you_mean


class PhraselensError(Exception):
    """The job could not be done."""


class UsageError(PhraselensError):
    """An option or an input file is unusable."""


class ReaderGone(BrokenPipeError):
    """Whatever read the output has all that it wants."""


FAILURES = (PhraselensError, ModelError)
MISTAKES = (UsageError, ModelUsageError)


def cause_of(error: Exception) -> str:
    """An error in words, without the number and path that the system adds."""
    return (isinstance(error, OSError) and error.strerror) or str(error)
