from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch, check_images


def terms(
    *,
    files: Annotated[list[Path], Argument(metavar="RESULTS...", help="The output of extract, or -.")],
    min_count: Annotated[int, Option(metavar="N", help="Leave out rarer expressions.")] = 1,
    kinds: o.Kinds = None,
    source: o.OptionalSources = None,
    encoding: o.Encoding = "utf-8",
    out: o.Output,
    storage: o.Storage,
) -> None:
    """List the terms of a corpus. Those that are rare in ordinary text come first.

    Formats: jsonl, table, csv, json, and html for a picture glossary.
    """
    from phraselens.output.formats import as_json, write_rows

    form, missing = out.choose("jsonl", "table", "csv", "json", "html"), 0
    if form != "html":
        unused.refuse(["--source"], "unless the format is html")
    with out.open(files) as destination:
        with Watch("results") as watch:
            results = (result for file in files for result in phraselens.read_results(file, encoding))
            found = phraselens.terms(watch.over(results, lambda result: result.reason), min_count, kinds=kinds)
        if form == "html":
            page = phraselens.glossary(found, source, store=storage.opened)
            destination.write(page.html)
            missing = page.missing_images
        else:
            rows = [term.to_dict() for term in found]
            if form == "csv" and out.output and out.output.suffix.lower() == ".csv" and not as_json(rows).isascii():
                destination.write("\ufeff")  # without this mark, Excel does not read UTF-8
            write_rows(rows, form, destination)
    watch.finish()
    check_images(missing)
