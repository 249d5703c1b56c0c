"""A corpus's expressions, summed up from its results."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from phraselens.records import Result
from phraselens.text import segment


@dataclass(frozen=True)
class Term:
    """`term` is the commonest spelling, `score` the mean score, and `labels` the three commonest labels."""

    term: str
    count: int
    score: float
    labels: list[str]


@dataclass
class _Tally:
    spellings: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    score: float = 0.0


def terms(results: Iterable[Result], min_count: int = 1) -> list[Term]:
    """Ranked by count, then score. Results that are incomplete may be wrong, so they are left out."""
    tallies: dict[tuple[str, ...], _Tally] = defaultdict(_Tally)
    for concept in (concept for result in results if result.is_sound for concept in result.concepts):
        tally = tallies[tuple(segment(concept.text).words)]
        tally.spellings[concept.text] += 1
        tally.labels.update(filter(None, concept.labels))
        tally.score += concept.score
    found = [
        Term(
            tally.spellings.most_common(1)[0][0],
            count,
            float(f"{tally.score / count:.6g}"),
            [name for name, _ in tally.labels.most_common(3)],
        )
        for tally in tallies.values()
        if (count := tally.spellings.total()) >= min_count
    ]
    return sorted(found, key=lambda term: (-term.count, -term.score, term.term))
