"""Running labelers side by side."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from phraselens.contracts import Labeler
from phraselens.errors import UsageError
from phraselens.evaluation.comparison import LabelComparison, RunComparison, compare_labels, compare_results
from phraselens.jobs.job import counted
from phraselens.jobs.label import label
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Sentence, StrPath
from phraselens_models.catalog.tables import NOISY_LABELS, noisy_names


def compare_labelers(
    paths: Sequence[StrPath],
    labelers: Mapping[str, Labeler | str],
    *,
    noisy_labels: Sequence[str] = NOISY_LABELS,
    progress: Callable[[], object] = lambda: None,
    **options: Any,
) -> LabelComparison:
    """How far each labeler agrees with the first on these images. `options` are those of `label`, such as `store`."""
    _require_two(labelers)
    labelled, noisy, rates = {}, {}, {}
    for name, job in {name: label(*paths, model=model, **options) for name, model in labelers.items()}.items():
        labels = job.inferences[0]
        started = time.perf_counter() - labels.model.startup_seconds()
        labelled[name] = counted(job, progress)
        seconds = time.perf_counter() - labels.model.startup_seconds() - started
        rates[name] = round(labels.computed / seconds, 1) or None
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
    noisy = {name: run.noisy for name, run in extractors.items()}
    return compare_results(runs, noisy, next(iter(extractors.values())).source)


def _require_two(contenders: Mapping[str, object]) -> None:
    if len(contenders) < 2:
        raise UsageError("Give --model at least twice, with different models. The first is the reference.")
