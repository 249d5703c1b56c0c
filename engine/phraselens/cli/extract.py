from pathlib import Path
from typing import Annotated

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch
from phraselens.defaults import MODEL, RUNNERS_UP
from phraselens.errors import UsageError


def extract(
    *,
    texts: o.Texts = None,
    source: o.OptionalSources = None,
    given: o.Input,
    out: o.Output,
    scorer: o.ScorerName = None,
    top: Annotated[
        str | None, Option(metavar="K|all", help="How many spans a sentence: 1, or with --terms all.")
    ] = None,
    min_score: o.MinScore = None,
    runners_up: Annotated[int, Option(metavar="N", help="How many to keep for a report.")] = RUNNERS_UP,
    explain: Annotated[bool, Option("--explain", help="Add every span that was scored.")] = False,
    terms: Annotated[
        Path | None, Option(metavar="FILE", help="Tag just the terms of this list, with no model.")
    ] = None,
    terms_encoding: Annotated[str | None, Option(metavar="NAME", help="That file's, if not --encoding.")] = None,
    model: o.ModelName = MODEL,
    shard: o.ShardSpec = None,
    method: o.Method,
) -> None:
    """Find the concept expressions in sentences.

    Formats: jsonl, table, csv, parquet, conll, json.
    """
    form = out.choose("jsonl") if shard else out.choose("jsonl", "table", "csv", "parquet", "conll", "json")
    if terms and (source or scorer or explain or min_score is not None or method.spans != o.Spans()):
        raise UsageError("--terms tags a list and scores nothing. Leave out the options of sources, scorers and spans.")
    job = phraselens.extract(
        given.sentences(texts),
        _tagger(terms, terms_encoding or given.encoding)
        if terms
        else method.extractor(source, model, scorer, given.encoding),
        top=o.parse_top(top) if top else "auto",
        min_score=min_score,
        explain=explain,
        runners_up=min(0, runners_up) if form in ("table", "csv", "conll") else runners_up,
        shard=shard,
        inputs=[*(given.files or ()), *([scorer] if scorer and Path(scorer).is_file() else []), *o.caption_files()],
    )
    total = job.shard.share_of(given.estimated_count()) if job.shard else given.estimated_count()
    with Watch("sentences", total) as watch:
        watch.follow(*job.inferences)
        job.save(
            out.output, form, lambda results: watch.over(results, lambda x: x.reason and f"id {x.id}: {x.reason}.")
        )
    watch.finish()


def _tagger(path: Path, encoding: str) -> "phraselens.TermTagger":
    try:
        return phraselens.TermTagger(path, encoding)
    except UsageError as error:
        raise UsageError(error.message.replace("--encoding", "--terms-encoding")) from error
