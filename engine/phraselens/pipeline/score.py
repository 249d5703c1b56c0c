"""Step 5: a score for each span, rounded as it will be ranked and printed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from phraselens.adapters import check_scores
from phraselens.contracts import Evidence, Scorer
from phraselens.proposing.proposal import Proposal
from phraselens.records import Concept
from phraselens.scoring.rounding import rounded


class Scored(NamedTuple):
    """Lists with an entry for each span. `paper` is empty unless the scorer shows the paper's score beside its own."""

    totals: Sequence[float]
    parts: Mapping[str, Sequence[Any]]
    paper: Sequence[float] = ()


def score(scorer: Scorer, evidence: Evidence) -> Scored:
    scores = check_scores(scorer, scorer.score(evidence), len(evidence.first))
    parts = {_part_name(name): _listed(part) for name, part in scores.parts.items()}
    paper = () if scores.paper is None else _listed(scores.paper)
    return Scored(_listed(scores.total.double()), parts, paper)


def score_terms(proposal: Proposal) -> Scored:
    """A listed term is certain."""
    return Scored([1.0] * len(proposal.terms), {"term": proposal.terms})


def _part_name(name: str) -> str:
    """A result line has a concept's parts beside its fields."""
    return f"{name}_part" if name in Concept.__dataclass_fields__ else name


def _listed(values: Any) -> list[Any]:
    return rounded(values.detach().cpu().numpy()).tolist()
