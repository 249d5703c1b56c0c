from dataclasses import asdict
from typing import Annotated

from typer import Option

from phraselens.cli import options as o
from phraselens.errors import UsageError


def fetch(
    *,
    texts: o.Texts = None,
    source: o.SourceName,
    given: o.Input,
    scorers: o.ScorerNames = None,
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
    """Search and download what the scorers will need. Loads no model.

    Formats: jsonl, table, json.
    """
    import phraselens
    from phraselens.cli.reporting import incomplete
    from phraselens.output.formats import write_rows
    from phraselens.output.terminal import Progress, say
    from phraselens.pipeline.shards import Shard
    from phraselens.sources.web.source import WebSource

    form, sentences = out.choose("jsonl", "table", "json"), given.sentences(texts)
    chosen, rules = [o.Scoring(images).scorer(name) for name in scorers or ["paper"]], spans.rules()
    service = web.open(source, storage.opened, offline)
    if not isinstance(service, WebSource):
        raise UsageError(f"{source} is a local collection, so there is nothing to fetch. `pack` carries it as it is.")
    if shard:
        sentences = Shard(shard).select(sentences)
    with out.open(given.files or ()) as destination:
        if dry_run or list_queries:
            plan = phraselens.plan_fetch(sentences, service, scorers=chosen, rules=rules)
            certain = set(plan.fewest)
            summary = asdict(plan) | {"fewest": len(plan.fewest), "most": len(plan.most)}
            listed = [{"query": query, "certain": query in certain} for query in plan.most]
            write_rows(listed if list_queries else [summary], form, destination)
            return
        with Progress("sentences", None if shard else given.estimated_count()) as progress:
            report = phraselens.fetch(sentences, service, scorers=chosen, rules=rules, progress=progress.advance)
        write_rows([{name: value for name, value in asdict(report).items() if name != "reasons"}], form, destination)
    for reason, count in list(report.reasons.items())[:5]:
        say(f"{count:,} × {reason}")
    if report.incomplete or report.errors or report.stopped:
        incomplete("Not everything was fetched. The same command asks again for just what is missing.")
