"""Results against gold spans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phraselens.errors import UsageError
from phraselens.evaluation.estimates import Estimate, ratio
from phraselens.inputs.gold import Gold
from phraselens.records import Result


@dataclass(frozen=True)
class Evaluation:
    """`exact` and `overlap` judge each sentence's top span; the others judge all the spans returned."""

    scorer: str
    gold: Sequence[Gold]
    results: Sequence[Result]
    figures: Mapping[str, Estimate]

    @property
    def incomplete(self) -> int:
        return sum(not result.is_sound for result in self.results)

    def is_miss(self, place: int) -> bool:
        """Whether this sentence has a gold span, and its top span is none."""
        is_judged, is_exact, *_ = _count(self.gold[place], self.results[place])
        return is_judged and not is_exact

    def errors(self) -> Iterator[dict[str, Any]]:
        """The sentences whose top span is not a gold span."""
        for place, (gold, result) in enumerate(zip(self.gold, self.results, strict=True)):
            if self.is_miss(place):
                answer = result.concepts[0].text if result.concepts else None
                right = [result.text[start:end] for start, end in gold.spans]
                about = {"scorer": self.scorer, "id": result.id, "text": result.text, "status": result.status}
                yield about | {"answer": answer, "gold": right}

    def to_dict(self) -> dict[str, Any]:
        return {"scorer": self.scorer, "sentences": len(self.gold), "incomplete": self.incomplete, **self.figures}


def judge(name: str, gold: Sequence[Gold], results: Sequence[Result]) -> Evaluation:
    counts = np.array([_count(item, result) for item, result in zip(gold, results, strict=True)]).reshape(-1, 6)
    judged, exact, overlap, right, returned, wanted = counts.T
    figures = {
        "exact": ratio(exact, judged),
        "overlap": ratio(overlap, judged),
        "precision": ratio(right, returned),
        "recall": ratio(right, wanted),
        "f1": ratio(2 * right, returned + wanted),
    }
    return Evaluation(name, gold, results, figures)


def judge_marks(marks: Sequence[Gold]) -> dict[str, Any]:
    """The paper's own evaluation: the share of answers that a reader marked right."""
    if any(item.wrong is None for item in marks):
        raise UsageError("Only the marks downloaded from a report can be counted. For gold spans, use `evaluate`.")
    right, wrong = [len({*item.spans} - {*item.added}) for item in marks], [len(item.wrong or ()) for item in marks]
    return {
        "sentences": len(marks),
        "right": sum(right),
        "wrong": sum(wrong),
        "precision": ratio(right, np.add(right, wrong)),
    }


def _count(gold: Gold, result: Result) -> tuple[bool, bool, bool, int, int, int]:
    """Judged, top exact, top overlaps, spans right, spans returned, spans wanted. Incomplete is wrong."""
    answers = [(concept.start, concept.end) for concept in result.concepts] if result.is_sound else []
    exact = any(answer in gold.spans for answer in answers[:1])
    overlap = any(start < stop and first < end for start, end in answers[:1] for first, stop in gold.spans)
    right = len(set(answers) & set(gold.spans))
    return bool(gold.spans or gold.wrong), exact, overlap, right, len(result.concepts), len(gold.spans)
