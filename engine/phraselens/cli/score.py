from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch


def score(
    *,
    file: Annotated[Path, Option("--input", "-i", metavar="FILE", help='Lines of {"labels": [...]}, or -.')],
    model: o.LabelerOfRun = None,
    scoring: o.Scoring,
    encoding: o.Encoding = "utf-8",
    offline: o.Offline = False,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Apply the paper's formula to lists of labels.

    Formats: jsonl, table, json.
    """
    from phraselens.workspace import Workspace

    form = out.choose("jsonl", "table", "json")
    scorer = scoring.scorers(["paper"])["paper"]
    assert isinstance(scorer, phraselens.PaperScorer)
    noisy = o.parse_noisy(scoring.noisy_labels)
    classes = Workspace(storage.opened, offline=offline, encoding=encoding).classes(model) if model else None
    rows = phraselens.score_file(file, encoding=encoding, noisy_labels=noisy, classes=classes, **asdict(scorer))
    with Watch("lines") as watch:
        out.write(watch.over(rows, lambda row: "x1" not in row and row["reason"]), form, [file])
    watch.finish()
