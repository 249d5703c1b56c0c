from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch, incomplete
from phraselens.defaults import MODEL
from phraselens.errors import UsageError

_SAMPLING = ("--sample-every", "--sample-pick", "--sample-first")
_TABLE_FORMATS = ("table", "json", "jsonl", "csv", "md", "tex")


def evaluate(
    *,
    file: Annotated[Path, Argument(metavar="GOLD", help="Gold JSON Lines, CoNLL columns, or a report's marks.")],
    source: o.OptionalSources = None,
    scorers: o.ScorerNames = None,
    top: o.Top = None,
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
    from phraselens.jobs.evaluate import counts_marks
    from phraselens.output.formats import write_rows, write_tables

    if errors and differences:
        raise UsageError("--errors and --differences are different tables. Ask for one at a time.")
    most = o.parse_top(top)
    gold = phraselens.read_gold(file, encoding)
    are_marks_counted = counts_marks(gold, has_method=bool(source or scorers))
    if paper_sample:
        if sample_first:
            unused.refuse(["--sample-every", "--sample-pick"], "beside --sample-first")
        pick = min(10, sample_every) if sample_pick is None else sample_pick
        gold = phraselens.paper_sample(gold, sample_every, pick, sample_first)
    else:
        unused.refuse(_SAMPLING, "without --paper-sample")

    if list_gold:
        unused.refuse_all_but(["--list-gold", "--paper-sample", *_SAMPLING], "with --list-gold, which scores nothing")
        out.write((item.to_dict() for item in gold), out.choose("jsonl"), [file])
        return
    if are_marks_counted:
        unused.refuse_all_but(["--paper-sample", *_SAMPLING], "for marks, unless you name a --scorer or a --source")
        form = out.choose(*_TABLE_FORMATS)
        with out.open([file]) as destination:
            write_tables({"": [counts.to_dict() for counts in phraselens.evaluate(gold)]}, form, destination)
        return

    form = out.choose(*_TABLE_FORMATS, "html")
    if form == "html":
        unused.refuse(["--errors", "--differences"], "for a page, which shows both")
    named = method.scoring.scorers(scorers, model)
    with out.open([file, *o.model_inputs(model)]) as destination:
        extractor = method.extractor(source, named, [model], encoding)
        with Watch("sentences") as watch:
            watch.follow(*extractor.inferences)
            runs = phraselens.evaluate(
                gold, extractor, named, top=most, min_score=min_score, explain=form == "html", progress=watch.advance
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
