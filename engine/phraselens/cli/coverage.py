from dataclasses import asdict
from typing import Annotated

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch, incomplete
from phraselens.defaults import SCORER
from phraselens.output.terminal import say


def coverage(
    *,
    texts: o.Texts = None,
    source: o.SourceNames,
    given: o.Input,
    lacking: Annotated[int, Option(metavar="N", min=0, help="How many concepts without pictures to list.")] = 20,
    scorer: Annotated[str, Option(metavar="NAME", help="fused, or a file from fit.")] = SCORER,
    text_model: o.TextModel = "auto",
    spans: o.Spans,
    web: o.Web,
    offline: o.Offline = False,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Say what share of a text's concepts a source has pictures of.

    Formats: jsonl, table, json.
    """
    form = out.choose("jsonl", "table", "json")
    sentences = given.sentences(texts)
    extractor = phraselens.Extractor(
        scorer=scorer,
        text_model=text_model,
        rules=spans.rules(),
        store=storage.opened,
        web=web.options(source),
        offline=offline,
    )
    unused.check_scorer_options([extractor.scorer])
    with Watch("sentences", given.estimated_count()) as watch:
        found = phraselens.coverage(sentences, source, extractor, lacking=lacking, progress=watch.advance)
    summary = {name: value for name, value in asdict(found).items() if name != "problems"}
    if form == "table":
        share = f"{found.with_pictures:,} of the {found.concepts:,} concepts ({found.share or 0:.0%})"
        say(f"There are pictures of {share} in {' and '.join(source)}.")
    rows = [{"lacking": x.concept, "count": x.count} for x in found.lacking] if form == "table" else [summary]
    out.write(rows, form, given.files or ())
    if found.problems:
        incomplete(f"{len(found.problems):,} were left out for a problem. The first: {found.problems[0]}.")
