from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from phraselens.cli import options as o


def score(
    *,
    file: Annotated[Path, Option("--input", "-i", metavar="FILE", help='Lines of {"labels": [...]}, or -.')],
    model: Annotated[
        str | None, Option(metavar="NAME", help="The labeler, if its classes are not ImageNet-1k.")
    ] = None,
    scoring: o.Scoring,
    encoding: o.Encoding = "utf-8",
    offline: o.Offline = False,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Apply the paper's formula to lists of labels.

    Formats: jsonl, table, json.
    """
    import phraselens
    from phraselens.cli.reporting import Watch
    from phraselens.inputs.lines import read_lines
    from phraselens.inputs.tables import Row, json_rows
    from phraselens.output.formats import write_rows
    from phraselens_models.streams import batched

    form, scorer = out.choose("jsonl", "table", "json"), scoring.scorer("paper")
    assert isinstance(scorer, phraselens.PaperScorer)
    settings: dict[str, Any] = {
        "images": scorer.images,
        "weights": scorer.weights,
        "noisy_labels": o.parse_noisy(scoring.noisy_labels),
        "classes": o.classes_of(model, storage, offline, encoding),
    }

    def problem(row: Row) -> str | None:
        labels = row.fields.get("labels")
        if not isinstance(labels, list) or not all(isinstance(label, str | None) for label in labels):
            return row.problem or '"labels" must be a list of names'
        return f"more than {scorer.images} labels; raise --images" if len(labels) > scorer.images else None

    def scored() -> Iterator[dict[str, Any]]:
        for rows in batched(json_rows(read_lines(file, encoding), keep_names=True), 8192):
            problems = [problem(row) for row in rows]
            usable = [row.fields["labels"] for row, reason in zip(rows, problems, strict=True) if not reason]
            scores = iter(phraselens.score(usable, **settings))
            for row, reason in zip(rows, problems, strict=True):
                yield row.fields | (
                    {"status": "error", "reason": f"line {row.line}: {reason}"} if reason else next(scores)
                )

    with out.open([file]) as destination, Watch("lines") as watch:
        write_rows(watch.over(scored(), lambda row: "x1" not in row and row["reason"]), form, destination)
    watch.finish()
