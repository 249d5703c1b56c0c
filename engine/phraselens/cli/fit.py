from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch
from phraselens.output.terminal import say


def fit(
    *,
    files: Annotated[
        list[Path], Argument(metavar="GOLD...", help="Gold JSON Lines, CoNLL columns, or a report's marks.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The scorer to write, as safetensors.")],
    source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable: also fit what this source adds.")
    ] = None,
    form: Annotated[str | None, Option("--format", metavar="NAME", help="Of the figures.")] = None,
    text_model: o.TextModel = "auto",
    encoding: o.Encoding = "utf-8",
    spans: o.Spans,
    web: o.Web,
    hardware: o.Hardware,
    storage: o.Storage,
) -> None:
    """Adapt the fused scorer to your own gold spans or marks.

    Prints the figures before and, cross-validated, after. Formats: table, json, jsonl.
    """
    out = o.Output(form=form)
    form = out.choose("table", "json", "jsonl")
    gold = [item for file in files for item in phraselens.read_gold(file, encoding)]
    method = o.Method(spans, o.Scoring(), web, hardware, storage, text_model)
    extractor = method.extractor(source, method.scoring.scorers(None))
    with Watch("fits") as watch:
        watch.follow(*extractor.inferences)
        runs = phraselens.fit(gold, output, extractor, progress=watch.advance)
    out.write([run.to_dict() for run in runs], form)
    say(f"Use it with --scorer {output}.")
