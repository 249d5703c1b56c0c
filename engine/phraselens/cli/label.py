from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch
from phraselens.defaults import MODEL


def label(
    *,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Images or folders; - reads a list.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Label this whole collection instead.")] = None,
    embed: Annotated[bool, Option("--embed", help="Also store each image's CLIP embedding.")] = False,
    model: o.ModelName = MODEL,
    encoding: o.Encoding = "utf-8",
    shard: o.ShardSpec = None,
    out: o.Output,
    hardware: o.Hardware,
    storage: o.Storage,
) -> None:
    """Give each image its top-1 label.

    Formats: jsonl, table, csv, watson, json.
    """
    from phraselens.inputs.lines import STDIN, sound_lines

    form = out.choose("jsonl") if shard else out.choose("jsonl", "table", "csv", "watson", "json")
    if paths == [STDIN]:
        paths = [Path(line.text) for line in sound_lines(STDIN, encoding) if line.text.strip()]
    options: dict[str, Any] = dict(hardware.arguments(), store=storage.opened, encoding=encoding)
    job = phraselens.label(*paths or (), source=source, model=model, embed=embed, shard=shard, **options)
    with Watch("images", job.total) as watch:
        watch.follow(*job.inferences[1:])
        job.save(out.output, form, lambda images: watch.over(images, lambda x: x.error and f"{x.path}: {x.error}."))
    watch.finish()
