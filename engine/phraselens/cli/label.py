from typing import Annotated, Any

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import save_images
from phraselens.defaults import MODEL


def label(
    *,
    paths: o.ImagePaths = None,
    source: o.WholeSource = None,
    top: Annotated[int, Option(metavar="K", help="How many of the best classes to give.")] = 1,
    embed: Annotated[bool, Option("--embed", help="Also store each image's CLIP embedding.")] = False,
    model: o.ModelName = MODEL,
    encoding: o.Encoding = "utf-8",
    shard: o.ShardSpec = None,
    out: o.Output,
    hardware: o.Hardware,
    storage: o.Storage,
) -> None:
    """Give each image its best labels.

    Formats: jsonl, table, csv, parquet, watson, json.
    """
    unused.check_clip_model([model], embeds=embed)
    options: dict[str, Any] = dict(hardware.arguments(), store=storage.opened, encoding=encoding, shard=shard)
    job = phraselens.label(
        *o.listed_paths(paths, encoding), source=source, model=model, top=top, embed=embed, **options
    )
    save_images(job, out.output, out.form)
