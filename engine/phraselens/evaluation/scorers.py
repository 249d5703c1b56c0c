"""Scorers against gold spans, with baselines beside them."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phraselens.errors import UsageError
from phraselens.evaluation.estimates import Estimate, ratio
from phraselens.evaluation.gold import Gold
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.spans import SpanRules, token_edges, widened
from phraselens.records import Concept, Result, Sentence
from phraselens.scoring.evidence import Scorer
from phraselens.sources.base import CountingSource, is_remote
from phraselens.text import segment, stands_alone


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

    def errors(self) -> Iterator[dict[str, Any]]:
        """The sentences whose top span is not a gold span."""
        for gold, result in zip(self.gold, self.results, strict=True):
            counts = _count(gold, result)
            if counts[0] and not counts[1]:
                answer = result.concepts[0].text if result.concepts else None
                right = [result.text[start:end] for start, end in gold.spans]
                about = {"scorer": self.scorer, "id": result.id, "text": result.text, "status": result.status}
                yield about | {"answer": answer, "gold": right}

    def to_dict(self) -> dict[str, Any]:
        return {"scorer": self.scorer, "sentences": len(self.gold), "incomplete": self.incomplete, **self.figures}


def evaluate(
    gold: Sequence[Gold],
    extractor: Extractor,
    scorers: Mapping[str, Scorer | str] | Sequence[str] = ("paper",),
    *,
    top: int | None = 1,
    min_score: float | None = None,
    baselines: bool = True,
    explain: bool = False,
    progress: Callable[[], object] = lambda: None,
) -> list[Evaluation]:
    """One evaluation a scorer, then the baselines: random, and NPMI where the source has counts."""
    named = dict(scorers) if isinstance(scorers, Mapping) else {name: name for name in scorers}
    floors = dict.fromkeys(named, min_score)
    if baselines and isinstance(extractor.source, CountingSource):
        named.setdefault("npmi", "npmi")
    extractors = {name: extractor.with_scorer(scorer) for name, scorer in named.items()}
    sentences, runs = [item.sentence for item in gold], dict[str, list[Result]]()
    # The deepest goes first, since its web searches then serve the others.
    for name in sorted(extractors, key=lambda name: -extractors[name].scorer.needs.images):
        shown = explain and name in floors
        runs[name] = []
        for result in extractors[name].stream(
            sentences, top=top, min_score=floors.get(name), explain=shown, labels=shown
        ):
            runs[name].append(result)
            progress()
    runs = {name: runs[name] for name in named}
    if baselines:
        longest = extractor.rules.longest(is_remote(extractor.source))
        runs["random"] = [_random_result(sentence, extractor.rules, longest, top) for sentence in sentences]
    return [judge(name, gold, results) for name, results in runs.items()]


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
        raise UsageError("Give --source. Only the marks downloaded from a report can be counted without one.")
    right, wrong = [len(item.spans) for item in marks], [len(item.wrong or ()) for item in marks]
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


def _random_result(sentence: Sentence, rules: SpanRules, longest: int, top: int | None) -> Result:
    """Spans drawn evenly from all of a sentence's, whether or not they have images."""
    words = segment(sentence.text[:5000])
    places = range(len(words.words) + 1)
    opens, closes = token_edges(words, sentence.tokens) if sentence.tokens else (places, places)
    spans = [
        (first, stop)
        for first in sorted(opens)
        for stop in places[first + 1 : first + longest + 1]
        if stop in closes
        and (stop - first >= rules.min_words or (rules.min_words == 2 and stands_alone(words.words[first])))
    ]
    random.Random(ascii(sentence.text)).shuffle(spans)
    concepts: list[Concept] = []
    for first, stop in spans:
        start, end = widened(words.starts[first], words.ends[stop - 1], sentence.tokens)
        if all(end <= other.start or other.end <= start for other in concepts):
            concepts.append(Concept(sentence.text[start:end], start, end, 0.0))
        if len(concepts) == top:
            break
    return Result(sentence, "ok" if concepts else "none", concepts)
