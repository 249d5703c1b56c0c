"""Which format to write. It imports little, since the command line needs it early."""

import sys
from collections.abc import Sequence
from pathlib import Path

from phraselens.errors import UsageError, did_you_mean

_SYNONYMS = {"markdown": "md", "latex": "tex"}
# A name with one of these suffixes promises that format.
_TEXT_FORMATS = ("jsonl", "csv", "tsv", "conll", "conllu", "html", "htm", "xml", "md", "tex", "yaml", "yml")


def choose_format(path: Path | None, named: str | None, formats: Sequence[str]) -> str:
    """The format that was named, else that of the file's suffix, else a table on a terminal, else the first."""
    if named:
        form = _SYNONYMS.get(named, named)
        if form not in formats:
            raise UsageError(f"Unknown --format {form!r}. {did_you_mean(form, formats)}Here, use {', '.join(formats)}.")
        return form
    if path is None or str(path) == "-":
        return "table" if sys.stdout.isatty() and "table" in formats else formats[0]
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    if suffix in _TEXT_FORMATS and suffix not in formats:
        raise UsageError(f"Here -o cannot write .{suffix}. Use another name, or --format with {', '.join(formats)}.")
    if suffix == "json" and formats[0] == "jsonl":  # JSON Lines often go by that suffix
        return "jsonl"
    return suffix if suffix in formats else formats[0]
