"""The command line: one module a command, each a thin wrapper of the Python API.

The engine is imported only when a command runs, which keeps `--help` quick.
"""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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

# By job: each command, with an example of its arguments.
JOBS: dict[str, dict[Any, str]] = {
    "Find concepts": {
        extract.extract: '"We drove over the golden gate bridge."',
        terms.terms: "results.jsonl -o terms.csv",
        report.report: "results.jsonl -o report.html",
        fit.fit: "marks.jsonl -o mine.safetensors",
    },
    "Bring pictures": {
        index.index: "photos --name photos",
        fetch.fetch: "-i sentences.txt --source commons --contact you@example.org",
        coverage.coverage: "-i sentences.txt --source photos",
        remove.remove: "photos",
    },
    "Label images": {label.label: "photos --top 3 -o labels.csv", embed.embed: "photos -o photos.npy"},
    "Measure": {
        evaluate.evaluate: "gold.jsonl -o table.tex",
        compare.compare: "photos --model watson:replies --model resnet50.a1_in1k+broad",
        score.score: "-i labels.jsonl",
    },
    "Move and check work": {
        pack.pack: "job.pack --source photos",
        pack.unpack: "job.pack",
        merge.merge: "part-*.jsonl -o results.jsonl",
        info.info: "--verify",
    },
}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, commands in JOBS.items():
            with formatter.section(job):
                for command, arguments in commands.items():
                    name, summary = command.__name__, str(command.__doc__).partition("\n")[0]
                    formatter.write(f"  {name:<10}{summary}\n{'':<14}phraselens {name} {arguments}\n")


app = typer.Typer(cls=_ByJob, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command, arguments in (entry for commands in JOBS.values() for entry in commands.items()):
    example = f"\b\nExample: phraselens {command.__name__} {arguments}"
    app.command(cls=StrictCommand, epilog=example)(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"phraselens {VERSION}")
        raise typer.Exit


@app.callback()
def phraselens(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")] = False,
) -> None:
    """Find the words of a sentence that name one thing, by looking at pictures."""
    Run.debug = debug


def main() -> None:
    run_process(lambda: app(prog_name="phraselens"))
