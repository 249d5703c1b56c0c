from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import incomplete
from phraselens.output.terminal import Progress, say

_SKIPS_LISTED = 10


def index(
    *,
    path: Annotated[Path, Argument(help="The collection's folder.")],
    name: Annotated[str, Option("--name", metavar="NAME", help="What --source will call it.")],
    captions: Annotated[Path | None, Option(metavar="FILE", help="CSV, TSV, JSON Lines, Parquet or COCO JSON.")] = None,
    text_column: Annotated[str | None, Option(metavar="NAME", help="The column that holds the captions.")] = None,
    encoding: o.Encoding = "utf-8",
    folder_names: Annotated[bool, Option("--folder-names", help="Take each image's folder for its caption.")] = False,
    replace: Annotated[bool, Option("--replace", help="Take over a name that another path has.")] = False,
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Make a captioned collection searchable."""
    with Progress("captions") as progress:
        report = phraselens.index(
            path,
            name,
            captions=captions,
            text_column=text_column,
            encoding=encoding,
            folder_names=folder_names,
            replace=replace,
            store=storage.opened,
            progress=progress.advance,
        )
    say(f"Indexed {report.images:,} images and {report.captions:,} captions ({report.layout}) as {name}.")
    if report.unlisted:
        say(f"Left out {report.unlisted:,} images that {captions} does not list.")
    if report.skipped:
        listed = "".join(f"\n  {reason}" for reason in report.skipped[:_SKIPS_LISTED])
        incomplete(f"Left out {len(report.skipped):,} images or files:{listed}")
