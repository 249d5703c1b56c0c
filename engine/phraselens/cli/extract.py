from pathlib import Path
from typing import Annotated

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch
from phraselens.defaults import MODEL, RUNNERS_UP
from phraselens.errors import UsageError

_WITH_TERMS = ("--terms", "--terms-encoding", "--top", "--runners-up", "--shard", *unused.INPUT)


def extract(
    *,
    texts: o.Texts = None,
    source: o.OptionalSources = None,
    given: o.Input,
    out: o.Output,
    scorer: o.ScorerName = None,
    top: o.Top = None,
    min_score: o.MinScore = None,
    kinds: o.Kinds = None,
    runners_up: Annotated[
        int | None, Option(metavar="N", help=f"How many to keep for a report; {RUNNERS_UP} by default.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add every span that was scored.")] = False,
    terms: Annotated[
        Path | None, Option(metavar="FILE", help="Tag just the terms of this list, with no model.")
    ] = None,
    terms_encoding: Annotated[str | None, Option(metavar="NAME", help="That file's, if not --encoding.")] = None,
    model: o.ModelName = MODEL,
    shard: o.ShardSpec = None,
    method: o.Method,
) -> None:
    """Find the things that sentences mention, and say what they are.

    Formats: jsonl, table, csv, parquet, conll, json.
    """
    sentences = given.sentences(texts)
    finder: phraselens.Extractor | phraselens.TermTagger
    if terms:
        unused.refuse_all_but(_WITH_TERMS, "with --terms, which tags a list and runs no model")
        finder = _tagger(terms, terms_encoding or given.encoding)
    else:
        unused.refuse(["--terms-encoding"], "without --terms")
        scorers = method.scoring.scorers([scorer] if scorer else None, model)
        finder = method.extractor(source, scorers, [model], given.encoding)
    job = phraselens.extract(
        sentences,
        finder,
        top=o.parse_top(top),
        min_score=min_score,
        kinds=kinds,
        explain=explain,
        runners_up=runners_up,
        shard=shard,
        inputs=o.caption_files(),
    )
    total = job.shard.share_of(given.estimated_count()) if job.shard else given.estimated_count()
    with Watch("sentences", total) as watch:
        watch.follow(*job.inferences)
        job.save(out.output, out.form, lambda results: watch.over(results, _problem_of))
    watch.finish()


def _problem_of(result: "phraselens.Result") -> str | None:
    return result.reason and f"id {result.id}: {result.reason}."


def _tagger(path: Path, encoding: str) -> "phraselens.TermTagger":
    try:
        return phraselens.TermTagger(path, encoding)
    except UsageError as error:
        raise UsageError(error.message.replace("--encoding", "--terms-encoding")) from error
