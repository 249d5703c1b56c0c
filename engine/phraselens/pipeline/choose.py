"""Step 5: from scores to results. The highest wins, then the one with fewer words, then the earlier."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phraselens.contracts import Failure, ImageRef, Label, Scores
from phraselens.errors import UsageError
from phraselens.pipeline.observe import Observed
from phraselens.pipeline.retrieve import Retrieved
from phraselens.pipeline.spans import Chunk, Spans
from phraselens.records import Concept, Result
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
    totals: Sequence[float]
    parts: Mapping[str, Sequence[Any]]
    rankings: Mapping[int, Sequence[int]]
    picked: Mapping[int, Sequence[int]]
    explain: bool


def choose(chunk: Chunk, spans: Spans, scores: Scores | None, choice: Choice) -> Chosen:
    if scores is None:
        return Chosen(spans, (), {}, {}, {}, choice.explain)
    rounded_totals = rounded(scores.total.detach().cpu().double().numpy())
    rankings, totals = _rank(spans, rounded_totals), rounded_totals.tolist()
    picked = {number: _pick(chunk, spans, totals, ranking, choice) for number, ranking in rankings.items()}
    shown = scores.parts if choice.explain else {}
    parts = {name: rounded(part.detach().cpu().numpy()).tolist() for name, part in shown.items()}
    return Chosen(spans, totals, parts, rankings, picked, choice.explain)


def results_of(
    chunk: Chunk, retrieved: Retrieved, observed: Observed, chosen: Chosen, labels_of: LabelsOf | None
) -> Iterator[Result]:
    """One result a sentence. `labels_of` labels the images to be shown, when the scorer read no labels."""
    shown = chosen.rankings if chosen.explain else chosen.picked
    images = {span: observed.hits[chosen.spans.phrase[span]].images for own in shown.values() for span in own}
    labels = labels_of({image for own in images.values() for image in own}) if labels_of else observed.labels
    names = {image: label.name for image, label in labels.items() if isinstance(label, Label)}
    failures = retrieved.failures(observed.answers)
    if observed.centre and observed.centre.failure:
        failures = dict.fromkeys(shown, observed.centre.failure.reason) | failures
    if unlabelled := {image: label.reason for image, label in labels.items() if isinstance(label, Failure)}:
        for span, own in images.items():
            for image in filter(unlabelled.__contains__, own):
                failures.setdefault(chosen.spans.sentence[span], unlabelled[image])

    def concept(span: int, parts: Mapping[str, Sequence[Any]]) -> Concept:
        number = chosen.spans.sentence[span]
        start, end = chunk.offsets(number, chosen.spans.first[span], chosen.spans.length[span])
        text, hashes = chunk.words[number].text[start:end], tuple(image.sha256 for image in images[span])
        own_parts = {name: part[span] for name, part in parts.items()}
        return Concept(text, start, end, chosen.totals[span], [*map(names.get, images[span])], hashes, own_parts)

    for number, sentence in enumerate(chunk.sentences):
        if number in retrieved.errors:
            yield Result(sentence, "error", reason=retrieved.errors[number])
            continue
        concepts = [concept(span, {}) for span in chosen.picked.get(number, ())]
        spans = [concept(span, chosen.parts) for span in shown.get(number, ())] if chosen.explain else None
        reason = failures.get(number)
        yield Result(sentence, "incomplete" if reason else "ok" if number in shown else "none", concepts, reason, spans)


def _rank(spans: Spans, totals: np.ndarray) -> dict[int, list[int]]:
    sentence = np.array(spans.sentence)
    order = np.lexsort((np.array(spans.first), np.array(spans.length), -totals, sentence))
    numbers, starts = (array.tolist() for array in np.unique(sentence[order], return_index=True))
    ranked = order.tolist()
    stretches = zip(numbers, starts, [*starts[1:], len(ranked)], strict=True)
    return {number: ranked[start:stop] for number, start, stop in stretches}


def _pick(chunk: Chunk, spans: Spans, totals: list[float], ranking: list[int], choice: Choice) -> list[int]:
    picked: list[int] = []
    taken: set[int] = set()
    for span in ranking:
        if len(picked) == choice.top or (choice.min_score is not None and totals[span] < choice.min_score):
            break
        words, first = chunk.words[spans.sentence[span]], spans.first[span]
        # By characters, since one character can normalise to two words, as ½ does.
        characters = range(words.starts[first], words.ends[first + spans.length[span] - 1])
        if taken.isdisjoint(characters):
            picked.append(span)
            if choice.top != 1:
                taken.update(characters)
    return picked
