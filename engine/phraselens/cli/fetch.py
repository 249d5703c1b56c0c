from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import incomplete
from phraselens.output.terminal import Progress, say


def fetch(
    *,
    texts: o.Texts = None,
    source: o.SourceNames,
    given: o.Input,
    scorers: o.ScorerNames = None,
    text_model: o.TextModel = "auto",
    images: o.Images = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the fewest and most queries, and send none.")] = False,
    list_queries: Annotated[bool, Option("--list", help="A dry run that lists the queries themselves.")] = False,
    shard: o.ShardSpec = None,
    spans: o.Spans,
    web: o.Web,
    offline: o.Offline = False,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Search and download what the scorers will need. Labels nothing.

    Formats: jsonl, table, json.
    """
    from phraselens.output.formats import write_rows

    form = out.choose("jsonl", "table", "json")
    sentences = given.sentences(texts)
    chosen = list(o.Scoring(images).scorers(scorers).values())
    unused.check_scorer_options(chosen)
    options: dict[str, Any] = {"scorers": chosen, "rules": spans.rules(), "shard": shard, "text_model": text_model}
    options |= {"store": storage.opened, "web": web.options(source), "offline": offline}
    with out.open(given.files or ()) as destination:
        if dry_run or list_queries:
            plan = phraselens.plan_fetch(sentences, source, **options)
            certain = set(plan.fewest)
            summary = asdict(plan) | {"fewest": len(plan.fewest), "most": len(plan.most)}
            listed = [{"query": query, "certain": query in certain} for query in plan.most]
            write_rows(listed if list_queries else [summary], form, destination)
            return
        with Progress("sentences", None if shard else given.estimated_count()) as progress:
            report = phraselens.fetch(sentences, source, progress=progress.advance, **options)
        write_rows([{name: value for name, value in asdict(report).items() if name != "reasons"}], form, destination)
    for reason, count in list(report.reasons.items())[:5]:
        say(f"{count:,} × {reason}")
    if report.incomplete or report.errors or report.stopped:
        incomplete("Not everything was fetched. The same command asks again for just what is missing.")
