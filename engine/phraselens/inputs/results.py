"""Reading back what `extract` wrote."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from phraselens.inputs.lines import input_error, read_lines
from phraselens.inputs.tables import Row, json_rows, read_rows
from phraselens.records import Result, Status, StrPath


def read_results(path: StrPath, encoding: str = "utf-8") -> Iterator[Result]:
    is_parquet = Path(path).suffix.lower() == ".parquet"
    rows = _parquet_rows(Path(path)) if is_parquet else json_rows(read_lines(Path(path), encoding), keep_names=True)
    for line, fields, problem in rows:
        if "shard" in fields:
            continue
        try:
            result = Result.from_dict(fields)
        except (KeyError, TypeError, ValueError, OverflowError):
            cause = f"{problem or 'not a result'}. Give the JSON Lines or Parquet output of `phraselens extract`"
            raise input_error(Path(path), line, cause) from None
        spans = [*result.concepts, *result.runners_up, *(result.spans or ())]
        if result.status not in get_args(Status) or not all(math.isfinite(span.score) for span in spans):
            raise input_error(
                Path(path), line, "the status or a score is not one that `phraselens extract` writes. Run it again"
            )
        if any(result.text[span.start : span.end] != span.text for span in result.concepts):
            raise input_error(
                Path(path), line, "a concept is not at its offsets, so the text was changed afterwards. Extract again"
            )
        yield result


def _parquet_rows(path: Path) -> Iterator[Row]:
    def present(value: Any) -> Any:
        if isinstance(value, dict):
            fields = {name: present(own) for name, own in value.items() if own is not None and name != "parts"}
            return fields | json.loads(value.get("parts") or "{}")
        return [*map(present, value)] if isinstance(value, list) else value

    return (Row(line, present(fields)) for line, fields, _ in read_rows(path, ()))
