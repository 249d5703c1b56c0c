"""Figures with bootstrap intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import InitVar, dataclass
from itertools import combinations
from typing import Any

import numpy as np

_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float
    resampled: InitVar[np.ndarray | None] = None

    def __post_init__(self, resampled: np.ndarray | None) -> None:
        object.__setattr__(self, "_resampled", resampled)  # no field, so that it is never written out

    @classmethod
    def of(cls, value: float, resampled: np.ndarray) -> "Estimate":
        low, high = np.percentile(resampled, [2.5, 97.5])
        return cls(round(float(value), 4) + 0, round(float(low), 4) + 0, round(float(high), 4) + 0, resampled)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two figures on the same items, which every bootstrap draws alike."""
        return Estimate.of(self.value - other.value, vars(self)["_resampled"] - vars(other)["_resampled"])

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def bootstrap(size: int, statistic: Callable[[np.ndarray], float]) -> Estimate:
    """`statistic` takes how many times each of the items is drawn."""
    generator = np.random.default_rng(0)
    resamples = _RESAMPLES if size <= 20_000 else _RESAMPLES // 5
    values = [
        statistic(np.bincount(generator.integers(size or 1, size=size), minlength=size)) for _ in range(resamples)
    ]
    return Estimate.of(statistic(np.ones(size)), np.array(values))


def differences(rows: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """For each two rows, the figures of the first minus those of the second. A row is named by its first column."""
    figures = {name: None for row in rows for name, value in row.items() if isinstance(value, Estimate)}
    for one, other in combinations(rows, 2):
        column = next(iter(one))
        gaps = {name: one[name] - other[name] if one[name] and other[name] else None for name in figures}
        yield {column: one[column], "minus": other[column], **gaps}


def ratio(hits: Sequence[float] | np.ndarray, chances: Sequence[float] | np.ndarray | None = None) -> Estimate:
    """The sum of `hits` over the sum of `chances`, which is one an item by default."""
    above, below = np.asarray(hits, float), np.ones(len(hits)) if chances is None else np.asarray(chances, float)
    return bootstrap(len(above), lambda drawn: (drawn * above).sum() / ((drawn * below).sum() or 1))


def adjusted_rand_index(first: Sequence[str], second: Sequence[str]) -> Estimate:
    """Agreement on which pairs of items share a label: 1 is perfect, and 0 is chance."""
    one, other = (np.unique(np.array(labels, str), return_inverse=True)[1] for labels in (first, second))
    both = np.unique(one * len(first) + other, return_inverse=True)[1]

    def statistic(drawn: np.ndarray) -> float:
        def pairs(groups: np.ndarray) -> float:  # never of an item with its own copy, which always agrees
            return (np.square(np.bincount(groups, drawn)).sum() - np.square(drawn).sum()) / 2

        in_one, in_other = pairs(one), pairs(other)
        expected = in_one * in_other / (pairs(np.zeros_like(one)) or 1)
        room = (in_one + in_other) / 2 - expected
        return (pairs(both) - expected) / room if room else 1.0

    return bootstrap(len(first), statistic)


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Spearman's, or None where one side is constant."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(np.corrcoef(_mean_ranks(first), _mean_ranks(second))[0, 1])


def _mean_ranks(values: Sequence[float]) -> np.ndarray:
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (ties.cumsum() - ties / 2)[level]
