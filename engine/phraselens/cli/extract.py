from dataclasses import asdict
from typing import Annotated

from typer import Option

from phraselens.cli import options as o
from phraselens.defaults import MODEL


def extract(
    *,
    texts: o.Texts = None,
    source: o.SourceName,
    given: o.Input,
    out: o.Output,
    scorer: o.ScorerName = "paper",
    top: o.Top = "1",
    min_score: o.MinScore = None,
    explain: Annotated[bool, Option("--explain", help="Add every span that has an image, with its parts.")] = False,
    model: o.ModelName = MODEL,
    shard: o.ShardSpec = None,
    method: o.Method,
) -> None:
    """Find the concept expressions in sentences.

    Formats: jsonl, table, csv, conll, json.
    """
    from phraselens.cli.reporting import Watch
    from phraselens.output import formats
    from phraselens.pipeline.shards import Shard

    form = out.choose("jsonl") if shard else out.choose("jsonl", "table", "csv", "conll", "json")
    sentences, total, count = given.sentences(texts), given.estimated_count(), o.parse_top(top)
    extractor = method.extractor(source, model, scorer, given.encoding)
    about = getattr(extractor.source, "about", {})
    part = None
    if shard:
        answers = [scorer, top, min_score, explain, asdict(method.spans), asdict(method.scoring)]
        origins = [source, about.get("digest"), method.web.endpoint, method.web.engines]
        part = Shard(shard, [answers, origins, model, method.hardware.clip_model, method.hardware.precision])
        sentences, total = part.select(sentences), total and -(-total // part.count)
    inputs = [*(given.files or ()), *about.get("tables", ()), *o.model_inputs(model)]
    with out.open(inputs) as destination, Watch("sentences", total) as watch:
        watch.follow(extractor)
        results = extractor.stream(sentences, top=count, min_score=min_score, explain=explain)
        results = watch.over(results, lambda result: result.reason and f"id {result.id}: {result.reason}.")
        if part:
            formats.write_json_lines(part.mark(result.to_dict() for result in results), destination)
        else:
            formats.write_results(results, form, destination)
    extractor.labels.report_reuse()
    extractor.embeddings.report_reuse()
    watch.finish()
