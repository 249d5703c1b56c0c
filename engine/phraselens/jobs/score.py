"""The paper's formula alone, on lists of labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from phraselens.contracts import Label
from phraselens.errors import UsageError
from phraselens.inputs.lines import read_lines
from phraselens.inputs.tables import Row, json_rows
from phraselens.records import StrPath
from phraselens.scoring.paper import PaperScorer
from phraselens.scoring.rounding import rounded
from phraselens_models.catalog import tables
from phraselens_models.streams import batched

_ADDED = ("score", "x1", "x2", "x3", "penalty", "status", "reason")


def score(
    label_lists: Sequence[Sequence[str | None]],
    *,
    images: int = 5,
    weights: Sequence[float] = (0.5, 0.1, 0.4),
    noisy_labels: Iterable[str] = tables.NOISY_LABELS,
    classes: Iterable[Label] | None = None,
) -> list[dict[str, float]]:
    """`score`, `x1`, `x2`, `x3` and `penalty` for each list. `classes` are the labeler's; by default ImageNet-1k's."""
    import torch

    scorer = PaperScorer(images, weights)
    noisy = tables.noisy_names(noisy_labels, tables.default_classes() if classes is None else classes)
    numbers: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
    if any(len(labels) > images for labels in label_lists):
        raise UsageError(f"A list has more than {images} labels. Raise --images.")
    rows = [[numbers[label] for label in labels] + [0] * (images - len(labels)) for labels in label_lists]
    codes = torch.tensor(rows, dtype=torch.long).reshape(len(rows), images)
    scores = scorer.score_labels(codes, torch.tensor([name in noisy for name in numbers])[codes])
    columns = {name: rounded(part.numpy()).tolist() for name, part in {"score": scores.total, **scores.parts}.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def score_file(path: StrPath, *, encoding: str = "utf-8", images: int = 5, **options: Any) -> Iterator[dict[str, Any]]:
    """Each JSON line with the score of its `labels`, or with an error. `options` are those of `score`."""

    def problem(row: Row) -> str | None:
        labels = row.fields.get("labels")
        if not isinstance(labels, list) or not all(isinstance(label, str | None) for label in labels):
            return row.problem or '"labels" must be a list of names'
        return f"more than {images} labels; raise --images" if len(labels) > images else None

    for rows in batched(json_rows(read_lines(Path(path), encoding), keep_names=True), 8192):
        problems = [problem(row) for row in rows]
        usable = [row.fields["labels"] for row, reason in zip(rows, problems, strict=True) if not reason]
        scores = iter(score(usable, images=images, **options))
        for row, reason in zip(rows, problems, strict=True):
            is_stale = row.fields.get("status") == "error" or reason  # what an earlier run added no longer holds
            fields = {name: value for name, value in row.fields.items() if not (is_stale and name in _ADDED)}
            yield fields | ({"status": "error", "reason": f"line {row.line}: {reason}"} if reason else next(scores))
