from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import incomplete


def report(
    *,
    file: Annotated[Path, Argument(metavar="RESULTS", help="The output of extract, best with --explain, or -.")],
    source: o.OptionalSources = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    model: o.LabelerOfRun = None,
    noisy_labels: o.NoisyLabels = None,
    encoding: o.Encoding = "utf-8",
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Show the evidence as one self-contained HTML page."""
    classes, noisy = o.classes_of(model, storage, offline, encoding), o.parse_noisy(noisy_labels)
    with o.Output(output).open([file]) as destination:
        results = phraselens.read_results(file, encoding)
        page = phraselens.report(results, source, noisy_labels=noisy, classes=classes, store=storage.opened)
        destination.write(page.html)
    if page.missing_images:
        incomplete(f"{page.missing_images:,} images were not found. Give the --source and --store of the run.")
