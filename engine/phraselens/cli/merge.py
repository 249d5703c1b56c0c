from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch
from phraselens.errors import UsageError


def merge(
    *,
    outputs: Annotated[list[Path] | None, Argument(metavar="[OUTPUT]...", help="The output of every shard.")] = None,
    from_stores: Annotated[
        list[Path] | None,
        Option(
            "--from-store", metavar="DIR", help="Repeatable: a shard's store, or a folder of them, to add to --store."
        ),
    ] = None,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Join the outputs and stores of --shard runs.

    Formats: jsonl, json, parquet; for the shards of embed, npy and parquet.
    """
    from phraselens.inputs.embeddings import SUFFIXES
    from phraselens.output.embeddings import write_embeddings
    from phraselens.output.formats import write_lines

    if not (outputs or from_stores):
        raise UsageError("Give the shards' outputs, --from-store, or both.")
    if not outputs:
        unused.refuse(["--output", "--format"], "without the shards' outputs")
    with Watch("lines") as watch:
        store = storage.opened if from_stores else None
        lines = phraselens.merge(outputs or (), from_stores=from_stores or (), store=store)
        watched = watch.over(lines, lambda line: line.get("reason") or line.get("error"))
        if outputs and outputs[0].suffix.lower() in SUFFIXES:
            write_embeddings(watched, out.output, out.form, outputs)
        else:
            form = out.choose("jsonl", "json", "parquet")
            with out.open(outputs or (), form) as destination:
                write_lines(watched, form, destination)
    watch.finish()
