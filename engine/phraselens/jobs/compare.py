"""Running labelers side by side."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from phraselens.contracts import Embedder, Labeler, Location, Model, Picture, Runtime
from phraselens.defaults import CLIP_MODEL
from phraselens.errors import UsageError
from phraselens.evaluation.comparison import LabelComparison, RunComparison, compare_labels, compare_results
from phraselens.inference import Inference
from phraselens.jobs.images import images_of
from phraselens.jobs.job import counted
from phraselens.jobs.label import label_images
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Labelled, Sentence, StrPath
from phraselens.scoring.registry import default_scorer
from phraselens.sources.files import read
from phraselens.store import Store
from phraselens.workspace import Workspace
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
    source: str | None = None,
    clip_model: Embedder | str = CLIP_MODEL,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> LabelComparison:
    """How far each labeler agrees with the first on these images. The options from `source` on are those of `label`.

    With `timed`, one whose labels are all stored runs on a few images all the same, to give its speed.
    """
    _require_two(labelers)
    workspace = Workspace(Store.of(store), runtime, offline, clip_model, encoding)
    images = images_of(paths, source, workspace)
    models = {name: workspace.labeler(labeler, held_out=True) for name, labeler in labelers.items()}
    labelled, noisy, rates = {}, {}, {}
    for name, model in models.items():
        job = label_images(images, model, workspace)
        [labels] = job.inferences
        labelled[name], seconds = _timed(labels.model, partial(counted, job, progress))
        rates[name] = _images_a_second(labels, seconds, labelled[name], timed)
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
    sources = dict.fromkeys(extractor.source for extractor in extractors.values())
    searches = {source: source.start() for source in sources}
    runs = {}
    for name, extractor in extractors.items():
        if extractor.has_default_scorer:
            extractor = extractor.with_scorer(default_scorer(is_about_labels=True))
        choice = extractor.choice("auto", min_score=None, explain=True, runners_up=None)
        pipeline = extractor.pipeline(search=searches[extractor.source])
        runs[name] = counted(pipeline.stream(sentences, choice), progress)
    return compare_results(runs, next(iter(sources)))


def _images_a_second(labels: Inference[Any], seconds: float, images: Sequence[Labelled], timed: bool) -> float | None:
    """From the run that took these `seconds`, or from a further one where that does not tell."""
    model = labels.model
    count = 0 if model.networks else labels.computed  # some of the networks' results may have been stored
    if (timed and count < _TIMED_IMAGES) or (labels.computed and not count):
        found = (read(Location(image.path)) for image in images[:_TIMED_IMAGES])
        pictures = [picture for picture in found if isinstance(picture, Picture)]
        count = len(pictures)
        seconds = sum(_timed(network, partial(_run, network, pictures))[1] for network in model.networks or [model])
    return round(count / seconds, 1) or None


def _timed(model: Model[Any], work: Callable[[], T]) -> tuple[T, float]:
    """What it gives, and its seconds without the model's start-up."""
    started = time.perf_counter() - model.startup_seconds()
    return work(), time.perf_counter() - model.startup_seconds() - started


def _run(model: Model[Any], pictures: Sequence[Picture]) -> list[Any]:
    return list(model.run(pictures))


def _require_two(contenders: Mapping[str, object]) -> None:
    if len(contenders) < 2:
        raise UsageError("Give --model at least twice, with different models. The first is the reference.")
