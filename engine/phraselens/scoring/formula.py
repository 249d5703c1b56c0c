"""The paper's formula alone, on lists of labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from phraselens.errors import UsageError
from phraselens.scoring.paper import PaperScorer
from phraselens.scoring.rounding import rounded
from phraselens_models import Label, tables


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
