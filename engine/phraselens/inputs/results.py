"""Reading back what `extract` wrote."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from phraselens.inputs.lines import input_error, read_lines
from phraselens.inputs.tables import json_rows
from phraselens.records import Result, Status, StrPath


def read_results(path: StrPath, encoding: str = "utf-8") -> Iterator[Result]:
    for line, fields, problem in json_rows(read_lines(Path(path), encoding), keep_names=True):
        if "shard" in fields:
            continue
        try:
            result = Result.from_dict(fields)
        except (KeyError, TypeError, ValueError, OverflowError):
            cause = f"{problem or 'not a result'}. Give the JSON Lines output of `phraselens extract`"
            raise input_error(Path(path), line, cause) from None
        if result.status not in get_args(Status) or not all(math.isfinite(span.score) for span in result.concepts):
            raise input_error(Path(path), line, "the status or a score is not one that `phraselens extract` writes")
        if any(result.text[span.start : span.end] != span.text for span in result.concepts):
            raise input_error(Path(path), line, "a concept is not at its offsets, so the text was changed afterwards")
        yield result
