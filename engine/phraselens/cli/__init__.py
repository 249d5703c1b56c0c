"""The command line: one module a command, each a thin wrapper of the Python API.

The engine is imported only when a command runs, which keeps `--help` quick.
"""

from typing import Annotated

import typer

from phraselens.cli import (
    compare,
    coverage,
    embed,
    evaluate,
    extract,
    fetch,
    fit,
    index,
    info,
    label,
    merge,
    pack,
    remove,
    report,
    score,
    terms,
)
from phraselens.cli.groups import StrictCommand, with_groups
from phraselens.cli.process import Run, run_process
from phraselens.defaults import VERSION

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
COMMANDS = (
    extract.extract,
    index.index,
    label.label,
    embed.embed,
    score.score,
    fetch.fetch,
    pack.pack,
    pack.unpack,
    evaluate.evaluate,
    fit.fit,
    coverage.coverage,
    compare.compare,
    terms.terms,
    report.report,
    merge.merge,
    info.info,
    remove.remove,
)
for command in COMMANDS:
    app.command(cls=StrictCommand)(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"phraselens {VERSION}")
        raise typer.Exit


@app.callback()
def phraselens(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")] = False,
) -> None:
    """Find the words of a sentence that name one thing, by looking at pictures.

    Try: phraselens extract "We drove over the golden gate bridge."
    """
    Run.debug = debug


def main() -> None:
    run_process(lambda: app(prog_name="phraselens"))
