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

_FIELDS = Concept.__dataclass_fields__  # a result has its parts beside these
LabelsOf = Callable[[Iterable[ImageRef]], Mapping[ImageRef, Any]]


@dataclass(frozen=True)
class Choice:
    """`top` of None goes all the way down the ranking."""

    top: int | None = 1
    min_score: float | None = None
    explain: bool = False
    runners_up: int = 0

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise UsageError("--top takes a number from 1, or `all`.")
        if self.runners_up < 0:
            raise UsageError("--runners-up takes a number from 0.")


@dataclass(frozen=True)
class Chosen:
    """By sentence: its spans from best to worst, and those picked. A span is a place in `totals` and `parts`."""

    spans: Spans
    choice: Choice
    totals: Sequence[float] = ()
    paper: Sequence[float] = ()
    parts: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    rankings: Mapping[int, Sequence[int]] = field(default_factory=dict)
    picked: Mapping[int, Sequence[int]] = field(default_factory=dict)  # only for sentences with something to find

    def others(self, sentence: int) -> Sequence[int]:
        """The spans to be shown beside those picked: with `explain` all, and else the runners-up."""
        ranking, picked = self.rankings.get(sentence, ()), self.picked.get(sentence, ())
        if self.choice.explain:
            return ranking
        best = ranking[: len(picked) + self.choice.runners_up]
        return [span for span in best if span not in picked][: self.choice.runners_up]


def choose(chunk: Chunk, spans: Spans, scores: Scores | None, choice: Choice) -> Chosen:
    if scores is None:
        return Chosen(spans, choice)
    totals = _listed(scores.total.double())
    rankings, picked = _rank(spans, np.array(totals)), {}
    floors = (scores.least if choice.top else scores.least_of_several, scores.least_of_several)
    floors = floors if choice.min_score is None else (choice.min_score, choice.min_score)
    for number, ranking in rankings.items():
        best = _pick(chunk, spans, totals, ranking, choice.top, floors)
        if best or (choice.min_score is not None and totals[ranking[0]] >= scores.least):
            picked[number] = best
    parts = {f"{name}_part" if name in _FIELDS else name: _listed(part) for name, part in scores.parts.items()}
    paper = () if scores.paper is None else _listed(scores.paper)
    return Chosen(spans, choice, totals, paper, parts, rankings, picked)


def _listed(values: Any) -> list[Any]:
    return rounded(values.detach().cpu().numpy()).tolist()


def results_of(
    chunk: Chunk,
    retrieved: Retrieved,
    observed: Observed,
    chosen: Chosen,
    labels_of: LabelsOf | None,
    noisy: Callable[[], frozenset[str]],
) -> Iterator[Result]:
    """One result a sentence. `labels_of` labels the images to be shown, when the scorer read no labels."""
    sentences, firsts, lengths, phrases = chosen.spans
    others = {number: chosen.others(number) for number in chosen.rankings}
    shown = [span for own in (*chosen.picked.values(), *others.values()) for span in own]
    images = {phrases[span]: observed.hits.get(phrases[span], NOT_FOUND).images for span in shown}
    labels = labels_of({image for own in images.values() for image in own}) if labels_of else observed.labels
    failures = retrieved.failures(observed.answers)
    if unlabelled := {image: label.reason for image, label in labels.items() if type(label) is Failure}:
        for span in shown:
            for image in filter(unlabelled.__contains__, images[phrases[span]]):
                failures.setdefault(sentences[span], unlabelled[image])
    pictures = {phrase: _pictures(own, labels, noisy) for phrase, own in images.items()}
    part_names, parts = tuple(chosen.parts), [*zip(*chosen.parts.values(), strict=True)]

    def concept(span: int) -> Concept:
        start, end = chunk.offsets(sentences[span], firsts[span], lengths[span])
        text, (names, hashes, sources, penalised) = (
            chunk.words[sentences[span]].text[start:end],
            pictures[phrases[span]],
        )
        own_parts = dict(zip(part_names, parts[span])) if parts else {}  # noqa: B905 (a hot path)
        paper = chosen.paper[span] if chosen.paper and hashes else None
        return Concept(text, start, end, chosen.totals[span], [*names], hashes, own_parts, paper, sources, penalised)

    for number, sentence in enumerate(chunk.sentences):
        if number in retrieved.errors:
            yield Result(sentence, "error", reason=retrieved.errors[number])
            continue
        concepts, rest = [*map(concept, chosen.picked.get(number, ()))], [*map(concept, others.get(number, ()))]
        reason = failures.get(number)
        status: Status = "incomplete" if reason else "ok" if number in chosen.picked else "none"
        if chosen.choice.explain:
            yield Result(sentence, status, concepts, reason, spans=rest)
        else:
            yield Result(sentence, status, concepts, reason, runners_up=rest)


def _pictures(
    images: Sequence[ImageRef], labels: Mapping[ImageRef, Any], noisy: Callable[[], frozenset[str]]
) -> tuple[Sequence[Any], ...]:
    """The labels, hashes and sources of a phrase's images, and which of those labels are noisy."""
    if not images:
        return (), (), (), ()
    names = [label.name if type(label) is Label else None for label in map(labels.get, images)]
    hashes, sources = tuple([image.sha256 for image in images]), tuple([image.source for image in images])
    return names, hashes, sources, (*sorted(noisy().intersection(names)),) if labels else ()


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
