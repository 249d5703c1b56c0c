"""Running labelers side by side."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from phraselens.contracts import Labeler, Location, Model, Picture
from phraselens.errors import UsageError
from phraselens.evaluation.comparison import LabelComparison, RunComparison, compare_labels, compare_results
from phraselens.jobs.job import counted
from phraselens.jobs.label import label
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Sentence, StrPath
from phraselens.sources.files import read
from phraselens_models.catalog.tables import NOISY_LABELS, noisy_names

T = TypeVar("T")
_TIMED_IMAGES = 64


def compare_labelers(
    paths: Sequence[StrPath],
    labelers: Mapping[str, Labeler | str],
    *,
    noisy_labels: Sequence[str] = NOISY_LABELS,
    timed: bool = False,
    progress: Callable[[], object] = lambda: None,
    **options: Any,
) -> LabelComparison:
    """How far each labeler agrees with the first on these images. `options` are those of `label`, such as `store`.

    With `timed`, one whose labels are all stored runs on a few images all the same, to give its speed.
    """
    _require_two(labelers)
    labelled, noisy, rates = {}, {}, {}
    for name, job in {
        name: label(*paths, model=model, held_out=True, **options) for name, model in labelers.items()
    }.items():
        labels = job.inferences[0]
        labelled[name], seconds = _timed(labels.model, partial(counted, job, progress))
        count = 0 if labels.model.networks else labels.computed  # some of their results may have been stored
        if (timed and count < _TIMED_IMAGES) or (labels.computed and not count):
            found = (read(Location(image.path)) for image in labelled[name][:_TIMED_IMAGES])
            pictures = [picture for picture in found if isinstance(picture, Picture)]
            count, seconds = (
                len(pictures),
                sum(_timed(x, partial(_run, x, pictures))[1] for x in labels.model.networks or [labels.model]),
            )
        rates[name] = round(count / seconds, 1) or None
        noisy[name] = noisy_names(noisy_labels, labels.model.classes())
    return compare_labels(labelled, noisy, rates)


def compare_runs(
    sentences: Iterable[Sentence | str],
    extractors: Mapping[str, Extractor],
    progress: Callable[[], object] = lambda: None,
) -> RunComparison:
    """Whether the labelers lead to the same winning span, and rank a sentence's spans alike. The default is `paper`."""
    _require_two(extractors)
    sentences = list(sentences)
    extractors = {name: run.with_scorer("paper") if run.has_default_scorer else run for name, run in extractors.items()}
    runs = {name: counted(run.stream(sentences, explain=True), progress) for name, run in extractors.items()}
    return compare_results(runs, next(iter(extractors.values())).source)


def _timed(model: Model[Any], work: Callable[[], T]) -> tuple[T, float]:
    """What it gives, and its seconds without the model's start-up."""
    started = time.perf_counter() - model.startup_seconds()
    return work(), time.perf_counter() - model.startup_seconds() - started


def _run(model: Model[Any], pictures: Sequence[Picture]) -> list[Any]:
    return list(model.run(pictures))


def _require_two(contenders: Mapping[str, object]) -> None:
    if len(contenders) < 2:
        raise UsageError("Give --model at least twice, with different models. The first is the reference.")
