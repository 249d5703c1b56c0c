from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phraselens.cli import options as o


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
    from dataclasses import asdict

    import phraselens
    from phraselens.cli.reporting import Watch
    from phraselens.output.formats import write_rows

    form = out.choose("jsonl", "table", "csv", "json")
    with out.open(files) as destination, Watch("results") as watch:
        results = (result for file in files for result in phraselens.read_results(file, encoding))
        found = phraselens.terms(watch.over(results, lambda result: result.reason), min_count)
        write_rows(map(asdict, found), form, destination)
    watch.finish()
