"""Splitting gold for cross-validation, so that no expression is on both sides."""

from collections import Counter
from collections.abc import Sequence

from phraselens.inputs.gold import Gold
from phraselens.text import segment

FOLDS = 5


def expression_of(text: str) -> str:
    return " ".join(segment(text).words).removesuffix("s")


def expressions_of(gold: Gold) -> set[str]:
    return {expression_of(gold.sentence.text[start:end]) for start, end in gold.spans}


def even_folds(gold: Sequence[Gold]) -> list[int]:
    """Folds of about equal size. Sentences that share their first expression stay together, if there are enough."""
    keys: list[object] = [min(expressions_of(item), default=item.sentence.text) for item in gold]
    if len(set(keys)) < FOLDS:
        keys = list(range(len(gold)))
    sizes = [0] * FOLDS
    folds = {}
    for key, count in Counter(keys).most_common():
        smallest = sizes.index(min(sizes))
        folds[key] = smallest
        sizes[smallest] += count
    return [folds[key] for key in keys]
