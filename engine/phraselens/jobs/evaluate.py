"""Scorers against gold spans, with baselines beside them."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from phraselens.contracts import Scorer
from phraselens.evaluation.judging import Evaluation, judge
from phraselens.inputs.gold import Gold
from phraselens.jobs.job import counted
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.spans import SpanRules, cut
from phraselens.records import Concept, Result, Sentence


def evaluate(
    gold: Sequence[Gold],
    extractor: Extractor,
    scorers: Mapping[str, Scorer | str] | Sequence[str] = (),
    *,
    top: int | None = 1,
    min_score: float | None = None,
    baselines: bool = True,
    explain: bool = False,
    progress: Callable[[], object] = lambda: None,
) -> list[Evaluation]:
    """One evaluation a scorer, then the baselines: random, and NPMI where the source has counts.

    Without `scorers`, the extractor's own is measured.
    """
    named = dict[str, Scorer | str](scorers if isinstance(scorers, Mapping) else zip(scorers, scorers, strict=True))
    named = named or {type(extractor.scorer).__name__.removesuffix("Scorer").lower(): extractor.scorer}
    floors = dict.fromkeys(named, min_score)
    if baselines and any(counts.scenes for counts in extractor.source.traits.counts):
        named.setdefault("npmi", "npmi")
    extractors = {name: extractor.with_scorer(scorer) for name, scorer in named.items()}
    sentences, runs = [item.sentence for item in gold], dict[str, list[Result]]()
    # The deepest goes first, since its web searches then serve the others.
    for name in sorted(extractors, key=lambda name: -extractors[name].scorer.needs.images):
        shown = explain and name in floors
        results = extractors[name].stream(
            sentences, top=top, min_score=floors.get(name), explain=shown, runners_up=0, labels=shown
        )
        runs[name] = counted(results, progress)
    runs = {name: runs[name] for name in named}
    if baselines:
        longest = extractor.rules.longest(extractor.source.traits.is_remote)
        runs["random"] = [_random_result(sentence, extractor.rules, longest, top) for sentence in sentences]
    return [judge(name, gold, results) for name, results in runs.items()]


def _random_result(sentence: Sentence, rules: SpanRules, longest: int, top: int | None) -> Result:
    """Spans drawn evenly from all of a sentence's, whether or not they have images."""
    chunk = cut([replace(sentence, text=sentence.text[:5000])], rules)
    count = len(chunk.words[0].words)
    lengths = range(1, min(count, longest) + 1)
    spans = sorted((first, size) for size in lengths for first in chunk.allowed(0, range(count - size + 1), size))
    random.Random(ascii(sentence.text)).shuffle(spans)
    concepts: list[Concept] = []
    for first, length in spans:
        start, end = chunk.offsets(0, first, length)
        if all(end <= other.start or other.end <= start for other in concepts):
            concepts.append(Concept(sentence.text[start:end], start, end, 0.0))
        if len(concepts) == top:
            break
    return Result(sentence, "ok" if concepts else "none", concepts)
