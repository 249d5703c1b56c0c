"""Labelers side by side, each against the first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phraselens.contracts import ImageSource, Label
from phraselens.errors import PhraselensError
from phraselens.evaluation.estimates import adjusted_rand_index, differences, rank_correlation, ratio
from phraselens.records import Labelled, Result
from phraselens_models.catalog import wordnet


@dataclass(frozen=True)
class LabelComparison:
    """`rows` have one set of figures a labeler, over the images that every labeler labelled."""

    rows: list[dict[str, Any]]
    labelled: Mapping[str, Sequence[Labelled]]
    noisy: Mapping[str, frozenset[str]]

    @property
    def problems(self) -> list[str]:
        return list({f"{x.path}: {x.error}": None for images in self.labelled.values() for x in images if x.error})

    def tables(self) -> dict[str, Iterable[dict[str, Any]]]:
        return {"": self.rows, "Paired differences": self.differences(), "Commonest confusions": self.confusions()}

    def differences(self) -> Iterator[dict[str, Any]]:
        """Between each two rows after the first, which agrees with itself."""
        return differences(self.rows[1:])

    def confusions(self, most: int = 10) -> Iterator[dict[str, Any]]:
        """For each labeler, its commonest labels that are not among the first one's top classes."""
        rows = [
            [image.label for image in images if image.label] for images in zip(*self.labelled.values(), strict=True)
        ]
        shared = [labels for labels in rows if len(labels) == len(self.labelled)]
        for place, name in enumerate(self.labelled):
            pairs = Counter((x[0].name, x[place].name) for x in shared if x[place].name.casefold() not in _top(x[0]))
            for (reference, label), count in pairs.most_common(most):
                yield {"model": name, "reference": reference, "label": label, "images": count}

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
    source: ImageSource

    @property
    def problems(self) -> list[str]:
        return list({f"id {x.id}: {x.reason}": None for run in self.results.values() for x in run if x.reason})

    def tables(self) -> dict[str, Iterable[dict[str, Any]]]:
        return {"": self.rows, "Paired differences": self.differences()}

    def differences(self) -> Iterator[dict[str, Any]]:
        return differences(self.rows[1:])

    def disagreements(self) -> Iterator[dict[str, Any]]:
        for results in zip(*self.results.values(), strict=True):
            if all(result.status == "ok" for result in results) and len({*map(_winner, results)}) > 1:
                answers = {name: result.concepts[0].text for name, result in zip(self.results, results, strict=True)}
                yield {"id": results[0].id, "text": results[0].text, **answers}


def compare_labels(
    labelled: Mapping[str, Sequence[Labelled]], noisy: Mapping[str, frozenset[str]], rates: Mapping[str, float | None]
) -> LabelComparison:
    shared = [place for place, row in enumerate(zip(*labelled.values(), strict=True)) if all(x.label for x in row)]
    if not shared:
        raise PhraselensError("No image has a label from every labeler. Check that the replies match these images.")
    labels = {name: [label for place in shared if (label := images[place].label)] for name, images in labelled.items()}
    reference = next(iter(labels.values()))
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


def compare_results(runs: Mapping[str, Sequence[Result]], source: ImageSource) -> RunComparison:
    shared = [at for at, row in enumerate(zip(*runs.values(), strict=True)) if all(x.status == "ok" for x in row)]
    reference, rows = next(iter(runs.values())), []
    for name, run in runs.items():
        correlations = [_score_correlation(reference[place], run[place]) for place in shared]
        is_defined = [found is not None for found in correlations]
        same = [_winner(reference[place]) == _winner(run[place]) for place in shared]
        figures = {
            "same_winner": ratio(same) if same else None,
            "rank_correlation": ratio([found or 0 for found in correlations], is_defined) if any(is_defined) else None,
        }
        rows.append({"model": name, "sentences": len(shared), **figures})
    return RunComparison(rows, runs, source)


def _score_correlation(first: Result, second: Result) -> float | None:
    one, other = ({(span.start, span.end): span.score for span in result.spans or ()} for result in (first, second))
    spans = [span for span in one if span in other]
    return rank_correlation([one[span] for span in spans], [other[span] for span in spans])


def _winner(result: Result) -> tuple[int, int]:
    return result.concepts[0].start, result.concepts[0].end


def _top(label: Label) -> set[str]:
    return {name.casefold() for name in (label.name, *label.tied)}
