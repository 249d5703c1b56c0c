from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import check_images


def report(
    *,
    file: Annotated[Path, Argument(metavar="RESULTS", help="The output of extract, or -.")],
    source: o.OptionalSources = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    model: o.LabelerOfRun = None,
    noisy_labels: o.NoisyLabels = None,
    encoding: o.Encoding = "utf-8",
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Show why each span won, on a page where you can mark the answers."""
    noisy = None if noisy_labels is None else o.parse_noisy(noisy_labels)
    with o.Output(output).open([file]) as destination:
        results = phraselens.read_results(file, encoding)
        page = phraselens.report(
            results, source, noisy_labels=noisy, model=model, store=storage.opened, offline=offline, encoding=encoding
        )
        destination.write(page.html)
    check_images(page.missing_images)
