"""Step 5: from scores to results. The highest wins, then the one with fewer words, then the earlier."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from phraselens.contracts import NOT_FOUND, Failure, ImageRef, Label, Scores
from phraselens.errors import UsageError
from phraselens.pipeline.observe import Observed
from phraselens.pipeline.retrieve import Retrieved
from phraselens.pipeline.spans import Chunk, Spans
from phraselens.records import Concept, Result, Status
from phraselens.scoring.rounding import rounded

LabelsOf = Callable[[Iterable[ImageRef]], Mapping[ImageRef, Any]]


@dataclass(frozen=True)
class Choice:
    """`top` of None goes all the way down the ranking."""

    top: int | None = 1
    min_score: float | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise UsageError("--top takes a number from 1, or `all`.")


@dataclass(frozen=True)
class Chosen:
    """By sentence: its spans from best to worst, and those picked. A span is a place in `totals` and `parts`."""

    spans: Spans
    explain: bool
    totals: Sequence[float] = ()
    paper: Sequence[float] = ()
    parts: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    rankings: Mapping[int, Sequence[int]] = field(default_factory=dict)
    picked: Mapping[int, Sequence[int]] = field(default_factory=dict)  # only for sentences with something to find


def choose(chunk: Chunk, spans: Spans, scores: Scores | None, choice: Choice) -> Chosen:
    if scores is None:
        return Chosen(spans, choice.explain)
    totals = _listed(scores.total.double())
    rankings, picked = _rank(spans, np.array(totals)), {}
    floors = (scores.least if choice.top else scores.least_of_several, scores.least_of_several)
    floors = floors if choice.min_score is None else (choice.min_score, choice.min_score)
    for number, ranking in rankings.items():
        best = _pick(chunk, spans, totals, ranking, choice.top, floors)
        if best or (choice.min_score is not None and totals[ranking[0]] >= scores.least):
            picked[number] = best
    parts = {name: _listed(part) for name, part in scores.parts.items()} if choice.explain else {}
    paper = () if scores.paper is None else _listed(scores.paper)
    return Chosen(spans, choice.explain, totals, paper, parts, rankings, picked)


def _listed(values: Any) -> list[Any]:
    return rounded(values.detach().cpu().numpy()).tolist()


def results_of(
    chunk: Chunk, retrieved: Retrieved, observed: Observed, chosen: Chosen, labels_of: LabelsOf | None
) -> Iterator[Result]:
    """One result a sentence. `labels_of` labels the images to be shown, when the scorer read no labels."""
    shown = chosen.rankings if chosen.explain else chosen.picked
    images = {
        span: observed.hits.get(chosen.spans.phrase[span], NOT_FOUND).images for own in shown.values() for span in own
    }
    labels = labels_of({image for own in images.values() for image in own}) if labels_of else observed.labels
    names = {image: label.name for image, label in labels.items() if isinstance(label, Label)}
    failures = retrieved.failures(observed.answers)
    if unlabelled := {image: label.reason for image, label in labels.items() if isinstance(label, Failure)}:
        for span, own in images.items():
            for image in filter(unlabelled.__contains__, own):
                failures.setdefault(chosen.spans.sentence[span], unlabelled[image])

    def concept(span: int, parts: Mapping[str, Sequence[Any]]) -> Concept:
        number = chosen.spans.sentence[span]
        start, end = chunk.offsets(number, chosen.spans.first[span], chosen.spans.length[span])
        text, hashes = chunk.words[number].text[start:end], tuple(image.sha256 for image in images[span])
        own_parts = {name: part[span] for name, part in parts.items()}
        paper = chosen.paper[span] if chosen.paper and hashes else None
        own_labels, sources = [*map(names.get, images[span])], [image.source for image in images[span]]
        return Concept(text, start, end, chosen.totals[span], own_labels, hashes, own_parts, paper, sources)

    for number, sentence in enumerate(chunk.sentences):
        if number in retrieved.errors:
            yield Result(sentence, "error", reason=retrieved.errors[number])
            continue
        concepts = [concept(span, {}) for span in chosen.picked.get(number, ())]
        spans = [concept(span, chosen.parts) for span in shown.get(number, ())] if chosen.explain else None
        reason = failures.get(number)
        status: Status = "incomplete" if reason else "ok" if number in chosen.picked else "none"
        yield Result(sentence, status, concepts, reason, spans)


def _rank(spans: Spans, totals: np.ndarray) -> dict[int, list[int]]:
    sentence = np.array(spans.sentence)
    order = np.lexsort((np.array(spans.first), np.array(spans.length), -totals, sentence))
    numbers, starts = (array.tolist() for array in np.unique(sentence[order], return_index=True))
    ranked = order.tolist()
    stretches = zip(numbers, starts, [*starts[1:], len(ranked)], strict=True)
    return {number: ranked[start:stop] for number, start, stop in stretches}


def _pick(
    chunk: Chunk, spans: Spans, totals: list[float], ranking: list[int], top: int | None, floors: tuple[float, float]
) -> list[int]:
    """`floors` are the least scores of the first span and of further ones."""
    picked: list[int] = []
    taken: set[int] = set()
    for span in ranking:
        if len(picked) == top or totals[span] < floors[bool(picked)]:
            break
        words, first = chunk.words[spans.sentence[span]], spans.first[span]
        # By characters, since one character can normalise to two words, as ½ does.
        characters = range(words.starts[first], words.ends[first + spans.length[span] - 1])
        if taken.isdisjoint(characters):
            picked.append(span)
            if top != 1:
                taken.update(characters)
    return picked
