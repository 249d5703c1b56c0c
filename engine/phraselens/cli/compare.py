from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import Watch, incomplete
from phraselens.defaults import MODEL
from phraselens.errors import UsageError

_FOR_RUNS = ("--scorer", "--images", "--weights", "--text-model", *unused.SPANS, *unused.WEB, *unused.INPUT)


def compare(
    *,
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Images, or folders of them.")] = None,
    models: o.ModelNames = None,
    source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable: with -i, compare whole runs on this source.")
    ] = None,
    scorer: Annotated[str, Option(metavar="NAME", help="The scorer of those runs.")] = "paper",
    disagreements: Annotated[bool, Option("--disagreements", help="List where the labelers differ.")] = False,
    differences: o.Differences = False,
    confusions: Annotated[bool, Option("--confusions", help="Give the commonest confusions instead.")] = False,
    given: o.Input,
    out: o.Output,
    method: o.Method,
) -> None:
    """Put labelers side by side, each against the first.

    Formats: table, json, jsonl, csv, md, tex, html.
    """
    from phraselens.evaluation.comparison import LabelComparison, RunComparison
    from phraselens.output.formats import write_tables

    if bool(paths) == bool(source or given.files) or not (paths or (source and given.files)):
        raise UsageError("Give either images and folders, or -i SENTENCES with --source.")
    if disagreements + differences + confusions > 1 or (confusions and source):
        raise UsageError("Give one of --disagreements, --differences and --confusions; the last is for images only.")
    form, names = out.choose("table", "json", "jsonl", "csv", "md", "tex", "html"), models or []
    if form == "html":
        unused.refuse(["--disagreements", "--differences", "--confusions"], "for a page, which shows them all")
    comparison: LabelComparison | RunComparison
    with out.open([*(given.files or ()), *o.model_inputs(*names)]) as destination:
        with Watch("images" if paths else "sentences") as watch:
            if source:
                first = method.extractor(source, method.scoring.scorers([scorer]), names or [MODEL], given.encoding)
                extractors = {name: first if name == names[0] else first.with_model(name) for name in names}
                comparison = phraselens.compare_runs(given.sentences(), extractors, watch.advance)
            else:
                unused.refuse(_FOR_RUNS, "when images are compared, and no sentences")
                unused.check_clip_model(names, embeds=False)
                comparison = phraselens.compare_labelers(
                    paths or [],
                    {name: name for name in names},
                    noisy_labels=o.parse_noisy(method.scoring.noisy_labels),
                    timed=form == "html",
                    progress=watch.advance,
                    store=method.storage.opened,
                    encoding=given.encoding,
                    **method.hardware.arguments(),
                )
        if form == "html":
            destination.write(phraselens.comparison_page(comparison).html)
        elif confusions and isinstance(comparison, LabelComparison):
            write_tables({"": comparison.confusions()}, form, destination)
        elif disagreements or differences:
            write_tables(
                {"": comparison.differences() if differences else comparison.disagreements()}, form, destination
            )
        else:
            write_tables(comparison.tables(), form, destination)
    if problems := comparison.problems:
        incomplete(f"{len(problems):,} were left out for a problem. The first: {problems[0]}.")
