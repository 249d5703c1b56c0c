from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch, incomplete
from phraselens.defaults import MODEL
from phraselens.errors import UsageError


def evaluate(
    *,
    file: Annotated[Path, Argument(metavar="GOLD", help="Gold JSON Lines, CoNLL columns, or a report's marks.")],
    source: o.OptionalSources = None,
    scorers: o.ScorerNames = None,
    top: o.Top = "1",
    min_score: o.MinScore = None,
    errors: Annotated[bool, Option("--errors", help="List the sentences whose top span is wrong.")] = False,
    differences: o.Differences = False,
    paper_sample: Annotated[
        bool, Option("--paper-sample", help="Filter and sample as the paper's section 4.1.")
    ] = False,
    sample_every: Annotated[int, Option(metavar="R", help="The paper's R: one sentence out of each R.")] = 10,
    sample_pick: Annotated[int | None, Option(metavar="r", help="The paper's r: which one; 10, or R if less.")] = None,
    sample_first: Annotated[int | None, Option(metavar="N", min=1, help="Take the N shortest instead.")] = None,
    list_gold: Annotated[bool, Option("--list-gold", help="Print the sentences as read, and score nothing.")] = False,
    model: o.ModelName = MODEL,
    encoding: o.Encoding = "utf-8",
    out: o.Output,
    method: o.Method,
) -> None:
    """Measure scorers against gold spans, beside random and NPMI.

    A report's marks, with no --source or --scorer, are counted instead.

    Formats: table, json, jsonl, csv, md, tex, html.
    """
    from phraselens.output.formats import write_json_lines, write_rows, write_tables

    if errors and differences:
        raise UsageError("--errors and --differences are different tables. Ask for one at a time.")
    gold = phraselens.read_gold(file, encoding)
    counts_marks = not (source or scorers) and all(item.wrong is not None for item in gold)
    form = out.choose("table", "json", "jsonl", "csv", "md", "tex", *([] if counts_marks else ["html"]))
    if paper_sample:
        gold = phraselens.paper_sample(gold, sample_every, sample_pick or min(10, sample_every), sample_first)
    with out.open([file, *o.model_inputs(model)]) as destination:
        if list_gold:
            return write_json_lines((item.to_dict() for item in gold), destination)
        if counts_marks:
            return write_tables({"": [phraselens.judge_marks(gold)]}, form, destination)
        named = {name: method.scoring.scorer(name) for name in scorers or [method.scoring.default(model)]}
        extractor = method.extractor(source, model, next(iter(named)), encoding)
        with Watch("sentences") as watch:
            watch.follow(*extractor.inferences)
            runs = phraselens.evaluate(
                gold,
                extractor,
                named,
                top=o.parse_top(top),
                min_score=min_score,
                explain=form == "html",
                progress=watch.advance,
            )
        if form == "html":
            destination.write(phraselens.evaluation_page(runs, extractor).html)
        elif errors:
            write_rows((error for run in runs if run.scorer in named for error in run.errors()), form, destination)
        else:
            rows = [run.to_dict() for run in runs]
            paired = phraselens.differences(rows)
            write_tables({"": paired} if differences else {"": rows, "Paired differences": paired}, form, destination)
    extractor.labels.report_reuse()
    if reason := next((result.reason for run in runs for result in run.results if result.reason), None):
        incomplete(f"Incomplete sentences were counted as wrong. The first: {reason}.")
    return None
