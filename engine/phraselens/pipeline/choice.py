"""From scores to results: the highest wins, then the one with fewer words, then the earlier."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phraselens.errors import PhraselensError, UsageError
from phraselens.pipeline.gathering import Gathered
from phraselens.pipeline.spans import widened
from phraselens.records import Concept, Result
from phraselens.scoring.evidence import Scores
from phraselens.scoring.rounding import rounded
from phraselens_models import Failure, Label

LabelsOf = Callable[[list[str]], Mapping[str, Any]]


@dataclass(frozen=True)
class Choice:
    """`top` of None goes all the way down the ranking."""

    top: int | None = 1
    min_score: float | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise UsageError("--top takes a number from 1, or `all`.")


def choose(gathered: Gathered, scores: Scores | None, choice: Choice, labels_of: LabelsOf | None) -> Iterator[Result]:
    """One result a sentence. `labels_of` labels the images to be shown, when the scorer read no labels."""
    chunk, failures = gathered.chunk, gathered.failures
    totals, rankings = _rank(gathered, scores)
    chosen = {number: _pick(gathered, totals, ranking, choice) for number, ranking in rankings.items()}
    labels = gathered.labels
    if labels_of:
        shown = (span for spans in (rankings if choice.explain else chosen).values() for span in spans)
        images = {image: None for span in shown for image in gathered.hits[gathered.spans[span][3]].images}
        labels = dict(labels_of(list(images)))
    names = {image: label.name for image, label in labels.items() if isinstance(label, Label)}
    unlabelled = {image: label.reason for image, label in labels.items() if labels_of and isinstance(label, Failure)}
    parts = {name: _listed(part) for name, part in scores.parts.items()} if scores and choice.explain else {}

    def concept(span: int, explained: bool) -> Concept:
        number, first, length, phrase = gathered.spans[span]
        words, tokens, images = chunk.words[number], chunk.sentences[number].tokens, gathered.hits[phrase].images
        start, end = widened(words.starts[first], words.ends[first + length - 1], tokens)
        for image in unlabelled.keys() & images if unlabelled else ():
            failures.setdefault(number, unlabelled[image])
        shown = {name: part[span] for name, part in parts.items()} if explained else {}
        return Concept(words.text[start:end], start, end, totals[span], [*map(names.get, images)], images, shown)

    for number, sentence in enumerate(chunk.sentences):
        if number in chunk.errors:
            yield Result(sentence, "error", reason=chunk.errors[number])
            continue
        concepts = [concept(span, False) for span in chosen.get(number, ())]
        spans = [concept(span, True) for span in rankings.get(number, ())] if choice.explain else None
        reason = failures.get(number)
        yield Result(
            sentence, "incomplete" if reason else "ok" if number in rankings else "none", concepts, reason, spans
        )


def _listed(values: Any) -> list[Any]:
    return rounded(values.detach().cpu().numpy()).tolist()


def _rank(gathered: Gathered, scores: Scores | None) -> tuple[list[float], dict[int, list[int]]]:
    """Every span's score, and each sentence's spans from best to worst."""
    if scores is None or (evidence := gathered.evidence) is None:
        return [], {}
    if scores.total.shape != evidence.sentence.shape or not scores.total.isfinite().all():
        raise PhraselensError("A Scorer must give one finite score for each span.")
    totals, sentence = rounded(scores.total.detach().cpu().double().numpy()), evidence.sentence.numpy()
    order = np.lexsort((evidence.first.numpy(), evidence.length.numpy(), -totals, sentence))
    numbers, starts = (array.tolist() for array in np.unique(sentence[order], return_index=True))
    ranked = order.tolist()
    stretches = zip(numbers, starts, [*starts[1:], len(ranked)], strict=True)
    return totals.tolist(), {number: ranked[start:stop] for number, start, stop in stretches}


def _pick(gathered: Gathered, totals: Sequence[float], ranking: Sequence[int], choice: Choice) -> list[int]:
    picked: list[int] = []
    taken: set[int] = set()
    for span in ranking:
        if len(picked) == choice.top or (choice.min_score is not None and totals[span] < choice.min_score):
            break
        number, first, length, _ = gathered.spans[span]
        words = gathered.chunk.words[number]
        # By characters, since one character can normalise to two words, as ½ does.
        characters = range(words.starts[first], words.ends[first + length - 1])
        if taken.isdisjoint(characters):
            picked.append(span)
            if choice.top != 1:
                taken.update(characters)
    return picked
