"""Errors whose message is written for the user: the problem, then the fix."""

import re
from collections.abc import Iterable

# What an option of the command line is called in Python, where that is not just its name with underscores.
_ARGUMENTS = {"-i": "sentences", "-o": "the output path", "--all": "everything=True", "--base-store": "base"}
_ARGUMENTS |= {"--format": "form", "--input-format": "form", "--split-sentences": "split=True"}
_ARGUMENTS |= {"--sample-pick": "pick", "--sample-every": "every", "--terms-encoding": "encoding"}
_SWITCHES = {"--by-content", "--corpus", "--folder-names", "--replace", "--refresh", "--gpu-decode", "--offline"}
_SWITCHES |= {"--explain", "--no-models"}
_OPTION = re.compile(
    r"""`[^`]*`|(?<![^\s(])(--[a-z][a-z-]+|-[io])(?=[\s.,:;)]|$)"""
    r"""(?: (cpu|auto|csv|cp1252|utf-16-le|searxng)\b| FILE(?!\.\w))?"""
)


class ExplainedError(Exception):
    """Its message gives the cause and the fix. `message` names the command line's options, and `str` Python's."""

    @property
    def message(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return _OPTION.sub(_as_argument, self.message)


def _as_argument(found: re.Match[str]) -> str:
    option, value = found.groups()
    if not option:  # a whole command, in backticks
        return found[0]
    name = _ARGUMENTS.get(option, option[2:].replace("-", "_"))
    return name if option == "-o" else f'`{name}="{value}"`' if value else f"`{name}{'=True' * (option in _SWITCHES)}`"


class ModelError(ExplainedError):
    """A model cannot run."""


class ModelUsageError(ModelError):
    """The model, device or precision that was asked for does not exist here."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest names, with a space after it, or nothing where none is near."""
    import difflib

    spellings = {own.casefold(): own for own in known}
    near = difflib.get_close_matches(name.casefold(), spellings, n=3, cutoff=0.6)
    return f"Did you mean {' or '.join(spellings[own] for own in near)}? " if near else ""
