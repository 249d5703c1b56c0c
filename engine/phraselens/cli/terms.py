from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch


def terms(
    *,
    files: Annotated[list[Path], Argument(metavar="RESULTS...", help="The output of extract, or -.")],
    min_count: Annotated[int, Option(metavar="N", help="Leave out rarer expressions.")] = 1,
    encoding: o.Encoding = "utf-8",
    out: o.Output,
) -> None:
    """Rank a corpus's expressions, with counts and usual labels.

    Formats: jsonl, table, csv, json.
    """

    form = out.choose("jsonl", "table", "csv", "json")
    with Watch("results") as watch:
        results = (result for file in files for result in phraselens.read_results(file, encoding))
        found = phraselens.terms(watch.over(results, lambda result: result.reason), min_count)
    out.write(map(asdict, found), form, files)
    watch.finish()
