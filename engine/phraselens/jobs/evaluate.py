"""Scorers against gold spans, with baselines beside them; or a report's marks, counted."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phraselens.chunks import Chunk, SpanLengths
from phraselens.contracts import Scorer
from phraselens.errors import UsageError
from phraselens.evaluation.judging import judge, judge_marks
from phraselens.inputs.gold import Gold
from phraselens.jobs.job import counted
from phraselens.pipeline.choose import Top
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Concept, Result, Sentence

_MOST_CHARACTERS = 5000  # of a sentence, for the random baseline


@dataclass(frozen=True)
class CountedMarks:
    figures: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return dict(self.figures)


def counts_marks(gold: Sequence[Gold], has_method: bool) -> bool:
    """A report's marks are counted, unless the user names a source or a scorer to measure against them."""
    return not has_method and all(item.wrong is not None for item in gold)


def evaluate(
    gold: Sequence[Gold],
    extractor: Extractor | None = None,
    scorers: Mapping[str, Scorer | str] | Sequence[str] = (),
    *,
    top: Top = "auto",
    min_score: float | None = None,
    baselines: bool = True,
    explain: bool = False,
    progress: Callable[[], object] = lambda: None,
) -> list[Any]:
    """An `Evaluation` for each scorer, then the baselines: random, and NPMI where the source has counts.

    Without `scorers`, the extractor's own is measured. With neither, a report's marks are counted instead,
    and the list has one `CountedMarks`.
    """
    if counts_marks(gold, has_method=bool(extractor or scorers)):
        if top != "auto" or min_score is not None or explain:
            raise UsageError("Marks are counted as they are. To measure a scorer against them, give one.")
        return [CountedMarks(judge_marks(gold))]

    extractor = extractor or Extractor()
    measured = dict[str, Scorer | str](scorers if isinstance(scorers, Mapping) else zip(scorers, scorers, strict=True))
    measured = measured or {type(extractor.scorer).__name__.removesuffix("Scorer").lower(): extractor.scorer}
    extractors = {name: extractor.with_scorer(scorer) for name, scorer in measured.items()}
    choices = {name: each.choice(top, min_score, explain, runners_up=0) for name, each in extractors.items()}
    baseline_top = next(iter(choices.values())).top
    if baselines and "npmi" not in extractors and any(counts.scenes for counts in extractor.source.traits.counts):
        extractors["npmi"] = extractor.with_scorer("npmi")
        choices["npmi"] = extractors["npmi"].choice(baseline_top, min_score=None, explain=False, runners_up=0)

    sentences = [item.sentence for item in gold]
    search = extractor.source.start()
    runs: dict[str, list[Result]] = {name: [] for name in extractors}
    # The deepest goes first, since its web searches then serve the others.
    for name in sorted(extractors, key=lambda name: -extractors[name].scorer.needs.images):
        pipeline = extractors[name].pipeline(labels=choices[name].explain, search=search)
        runs[name] = counted(pipeline.stream(sentences, choices[name]), progress)
    if baselines:
        lengths = next(iter(extractors.values())).lengths
        runs["random"] = [_random_result(sentence, lengths, baseline_top) for sentence in sentences]
    return [judge(name, gold, results) for name, results in runs.items()]


def _random_result(sentence: Sentence, lengths: SpanLengths, top: int | None) -> Result:
    """Spans drawn evenly from all of a sentence's, whether or not they have images."""
    chunk = Chunk([replace(sentence, text=sentence.text[:_MOST_CHARACTERS])])
    lengths = lengths._replace(longest=min(lengths.longest, len(chunk.all_words)))
    first, column = np.nonzero(chunk.grid(lengths))
    spans = chunk.spans(first, column + 1)
    offsets = list(zip(spans.start.tolist(), spans.end.tolist(), strict=True))
    random.Random(ascii(sentence.text)).shuffle(offsets)
    concepts: list[Concept] = []
    for start, end in offsets:
        if all(end <= other.start or other.end <= start for other in concepts):
            concepts.append(Concept(sentence.text[start:end], start, end, 0.0))
        if len(concepts) == top:
            break
    return Result(sentence, "ok" if concepts else "none", concepts)
