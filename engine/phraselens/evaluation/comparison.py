"""Labelers side by side, each against the first."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phraselens.errors import PhraselensError, UsageError
from phraselens.evaluation.estimates import adjusted_rand_index, rank_correlation, ratio
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.labelling import Labelled, Labelling, find_images
from phraselens.records import Result, Sentence
from phraselens.store.folder import Store, StrPath
from phraselens_models import Label, Labeler, wordnet
from phraselens_models.tables import NOISY_LABELS, noisy_names


@dataclass(frozen=True)
class LabelComparison:
    """`rows` have one set of figures a labeler, over the images that every labeler labelled."""

    rows: list[dict[str, Any]]
    labelled: Mapping[str, Sequence[Labelled]]
    noisy: Mapping[str, frozenset[str]]

    @property
    def problems(self) -> list[str]:
        return list({f"{x.path}: {x.error}": None for images in self.labelled.values() for x in images if x.error})

    def disagreements(self) -> Iterator[dict[str, Any]]:
        """The images on which some label is not among the first labeler's top classes."""
        for images in zip(*self.labelled.values(), strict=True):
            labels = [image.label for image in images if image.label]
            if len(labels) == len(images) and any(label.name.casefold() not in _top(labels[0]) for label in labels):
                yield {"path": images[0].path, **{name: x.name for name, x in zip(self.labelled, labels, strict=True)}}


@dataclass(frozen=True)
class RunComparison:
    """`rows` have one set of figures a labeler, over the sentences that every run answered."""

    rows: list[dict[str, Any]]
    results: Mapping[str, Sequence[Result]]

    @property
    def problems(self) -> list[str]:
        return list({f"id {x.id}: {x.reason}": None for run in self.results.values() for x in run if x.reason})

    def disagreements(self) -> Iterator[dict[str, Any]]:
        for results in zip(*self.results.values(), strict=True):
            if all(result.status == "ok" for result in results) and len({*map(_winner, results)}) > 1:
                answers = {name: result.concepts[0].text for name, result in zip(self.results, results, strict=True)}
                yield {"id": results[0].id, "text": results[0].text, **answers}


def compare_labelers(
    paths: Sequence[StrPath],
    labelers: Mapping[str, Labeler],
    *,
    noisy_labels: Sequence[str] = NOISY_LABELS,
    store: Store | StrPath | None = None,
    progress: Callable[[], object] = lambda: None,
) -> LabelComparison:
    _require_two(labelers)
    locations, store = find_images(paths), Store.of(store)
    labelled, rates = dict[str, list[Labelled]](), dict[str, float | None]()
    for name, labeler in labelers.items():
        if hasattr(labeler, "expect"):
            labeler.expect(map(str, locations))
        labelling, labelled[name] = Labelling(labeler, store), []
        started = time.perf_counter() - getattr(labeler, "startup_seconds", 0)
        for image in labelling.run(locations):
            labelled[name].append(image)
            progress()
        seconds = time.perf_counter() - getattr(labeler, "startup_seconds", 0) - started
        rates[name] = round(labelling.labels.computed / seconds, 1) or None
    shared = [place for place in range(len(locations)) if all(images[place].label for images in labelled.values())]
    if not shared:
        raise PhraselensError("No image has a label from every labeler. Check that the replies match these images.")
    labels = {name: [label for place in shared if (label := images[place].label)] for name, images in labelled.items()}
    reference = next(iter(labels.values()))
    noisy = {name: noisy_names(noisy_labels, getattr(labeler, "classes", ())) for name, labeler in labelers.items()}
    rows = [
        _agreement(name, reference, own)
        | {"noisy": sum(label.name in noisy[name] for label in own), "images_a_second": rates[name]}
        for name, own in labels.items()
    ]
    constant = Counter(name for label in reference for name in (label.name, *label.tied)).most_common(1)[0][0]
    baseline = _agreement(f'always "{constant}"', reference, [Label(constant)] * len(shared))
    return LabelComparison([*rows, baseline | {"noisy": None, "images_a_second": None}], labelled, noisy)


def _agreement(name: str, reference: Sequence[Label], labels: Sequence[Label]) -> dict[str, Any]:
    pairs = list(zip(reference, labels, strict=True))
    return {
        "model": name,
        "images": len(pairs),
        "rand_index": adjusted_rand_index([label.name for label in reference], [label.name for label in labels]),
        "top_1": ratio([theirs.name.casefold() == ours.name.casefold() for theirs, ours in pairs]),
        "any_tied": ratio([ours.name.casefold() in _top(theirs) for theirs, ours in pairs]),
        "through_ancestors": ratio([not _top(theirs).isdisjoint(wordnet.names_above(ours)) for theirs, ours in pairs]),
    }


def compare_runs(
    sentences: Iterable[Sentence | str],
    extractors: Mapping[str, Extractor],
    progress: Callable[[], object] = lambda: None,
) -> RunComparison:
    """Whether the labelers lead to the same winning span, and rank a sentence's spans alike."""
    _require_two(extractors)
    sentences, runs = list(sentences), {name: list[Result]() for name in extractors}
    for name, extractor in extractors.items():
        for result in extractor.stream(sentences, explain=True):
            runs[name].append(result)
            progress()
    shared = [place for place in range(len(sentences)) if all(run[place].status == "ok" for run in runs.values())]
    reference, rows = next(iter(runs.values())), []
    for name, run in runs.items():
        correlations = [found for at in shared if (found := _score_correlation(reference[at], run[at])) is not None]
        same = [_winner(reference[place]) == _winner(run[place]) for place in shared]
        figures = {
            "same_winner": ratio(same) if same else None,
            "rank_correlation": ratio(correlations) if correlations else None,
        }
        rows.append({"model": name, "sentences": len(shared), **figures})
    return RunComparison(rows, runs)


def _score_correlation(first: Result, second: Result) -> float | None:
    one, other = ({(span.start, span.end): span.score for span in result.spans or ()} for result in (first, second))
    spans = [span for span in one if span in other]
    return rank_correlation([one[span] for span in spans], [other[span] for span in spans])


def _winner(result: Result) -> tuple[int, int]:
    return result.concepts[0].start, result.concepts[0].end


def _top(label: Label) -> set[str]:
    return {name.casefold() for name in (label.name, *label.tied)}


def _require_two(contenders: Mapping[str, object]) -> None:
    if len(contenders) < 2:
        raise UsageError("Give --model at least twice, with different models. The first is the reference.")
