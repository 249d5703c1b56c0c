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
    path: Annotated[Path, Argument(help="A folder of images, archives or Parquet files; a ZIM file; or text.")],
    name: Annotated[str, Option("--name", metavar="NAME", help="What --source will call it.")],
    captions: Annotated[Path | None, Option(metavar="FILE", help="CSV, TSV, JSON Lines, Parquet or COCO JSON.")] = None,
    text_column: Annotated[str | None, Option(metavar="NAME", help="The column that holds the captions.")] = None,
    encoding: o.Encoding = "utf-8",
    folder_names: Annotated[bool, Option("--folder-names", help="Take each image's folder for its caption.")] = False,
    by_content: Annotated[bool, Option("--by-content", help="Search the images by what they show.")] = False,
    corpus: Annotated[bool, Option("--corpus", help="Take it for text, whose phrases are counted.")] = False,
    replace: Annotated[bool, Option("--replace", help="Take over a name that another path has.")] = False,
    device: o.Device,
    storage: o.Storage,
) -> None:
    """Make your own pictures, or your own text, a source."""
    with Progress("captions") as progress:
        report = phraselens.index(
            path,
            name,
            captions=captions,
            text_column=text_column,
            encoding=encoding,
            folder_names=folder_names,
            by_content=by_content,
            corpus=corpus,
            replace=replace,
            store=storage.opened,
            progress=progress.advance,
            on_stage=progress.begin,
            **device.arguments(),
        )
    contents = {
        "captions": f"{report.images:,} images and {report.captions:,} captions ({report.layout})",
        "content": f"{report.images:,} images by their content",
        "corpus": f"{report.captions:,} sentences, without pictures,",
    }
    say(f"Indexed {contents[report.kind]} as {name}.")
    if report.kind == "captions" and not folder_names and report.layout == "folder names":
        say("If the folders' names do not say what the pictures show, index them again with --by-content.")
    if report.unlisted:
        say(f"Left out {report.unlisted:,} images that {captions or 'COCO'} does not list.")
    if report.skipped:
        listed = "".join(f"\n  {reason}" for reason in report.skipped[:_SKIPS_LISTED])
        incomplete(f"Left out {len(report.skipped):,} images or files:{listed}")
