from pathlib import Path
from typing import Annotated

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch
from phraselens.defaults import MODEL


def extract(
    *,
    texts: o.Texts = None,
    source: o.OptionalSources = None,
    given: o.Input,
    out: o.Output,
    scorer: o.ScorerName = None,
    top: o.Top = "1",
    min_score: o.MinScore = None,
    explain: Annotated[bool, Option("--explain", help="Add every span that was scored, with its parts.")] = False,
    model: o.ModelName = MODEL,
    shard: o.ShardSpec = None,
    method: o.Method,
) -> None:
    """Find the concept expressions in sentences.

    Formats: jsonl, table, csv, parquet, conll, json.
    """
    form = out.choose("jsonl") if shard else out.choose("jsonl", "table", "csv", "parquet", "conll", "json")
    job = phraselens.extract(
        given.sentences(texts),
        method.extractor(source, model, scorer, given.encoding),
        top=o.parse_top(top),
        min_score=min_score,
        explain=explain,
        shard=shard,
        inputs=[*(given.files or ()), *([scorer] if scorer and Path(scorer).is_file() else [])],
    )
    total = job.shard.share_of(given.estimated_count()) if job.shard else given.estimated_count()
    with Watch("sentences", total) as watch:
        watch.follow(*job.inferences)
        job.save(
            out.output, form, lambda results: watch.over(results, lambda x: x.reason and f"id {x.id}: {x.reason}.")
        )
    watch.finish()
