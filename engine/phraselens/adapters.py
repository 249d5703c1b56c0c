"""The door: each part is checked once and turned into the record that the pipeline uses."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from phraselens.contracts import (
    Failure,
    Found,
    Hits,
    ImageRef,
    ImageSource,
    Label,
    Model,
    Needs,
    Picture,
    Scorer,
    Scores,
    Search,
    SourceTraits,
    Undecodable,
)
from phraselens.errors import UsageError
from phraselens.store.folder import is_sha256
from phraselens_models.catalog import tables
from phraselens_models.catalog.base import NeuralLabeler, NeuralModel
from phraselens_models.catalog.clip import ClipEmbedder
from phraselens_models.catalog.watson import WatsonRecordings


def adapt_labeler(part: Any, top: int = 1) -> Model[Label | None]:
    """It gives at least the `top` best classes, if it can."""
    if isinstance(part, NeuralLabeler):
        model = replace(_neural(part, partial(part.label, top=top)), classes=lambda: part.classes)
        return (
            replace(model, is_enough=lambda x: len(x.others) + 1 >= min(top, len(part.classes))) if top > 1 else model
        )
    if isinstance(part, WatsonRecordings):
        model = Model(part.name, part.label, files=part.files, digest=part.digest)
        return replace(model, among=lambda paths: adapt_labeler(part.among(paths)))
    # Unless it lists its own, it has the classes that `score` and `report` assume too.
    classes = getattr(part, "classes", None)
    model = _own_model(part, "labeler", "label", _as_label)
    return replace(model, classes=tables.default_classes if classes is None else lambda: classes)


def adapt_embedder(part: Any) -> Model[np.ndarray]:
    if isinstance(part, ClipEmbedder):
        return _neural(part, part.embed)
    return _own_model(part, "embedder", "embed", _as_vector)


def check_scorer(part: Any) -> Scorer:
    _require(part, "scorer", "score", "evidence")
    if not isinstance(getattr(part, "needs", None), Needs):
        raise _wrong_shape(part, "scorer", "lacks `needs`, which must be a `Needs`")
    return part


def check_scores(scorer: Scorer, scores: Any, spans: int) -> Scores:
    import torch

    tensors = [scores.total, *scores.parts.values()] if isinstance(scores, Scores) else [None]
    if not all(isinstance(tensor, torch.Tensor) and tensor.shape[:1] == (spans,) for tensor in tensors):
        raise _wrong_shape(scorer, "scorer", "must give `Scores` of tensors with one entry for each span")
    if scores.total.ndim != 1 or not scores.total.isfinite().all():
        raise _wrong_shape(scorer, "scorer", "must give one finite score for each span")
    return scores


class OwnSource(ImageSource):
    """A user's `Source`, with its answers checked."""

    def __init__(self, part: Any) -> None:
        _require(part, "source", "search", "phrases", "depth")
        _require(part, "source", "read", "image")
        self.part = part
        self.traits = SourceTraits(type(part).__name__, bool(getattr(part, "is_remote", False)))

    def start(self) -> Search:
        return self._search

    def open(self, image: ImageRef) -> Picture | Failure:
        picture = self.part.read(image.sha256)
        if isinstance(picture, Failure) or (isinstance(picture, Picture) and not isinstance(picture.data, str)):
            return picture
        raise _wrong_shape(self.part, "source", f"read {picture!r:.60}, not a `Picture` of bytes or a `Failure`")

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        return {image: ImageRef(image, self.traits.name) for image in hashes}

    def _search(self, phrases: Sequence[str], depth: int) -> Iterator[Found | Failure]:
        answers = _each(self.part, "source", self.part.search(phrases, depth))
        for phrase in phrases:
            hits = next(answers, None)
            if not isinstance(hits, Hits | Failure):
                raise _wrong_shape(self.part, "source", f"gave {hits!r:.60} for {phrase!r}, not `Hits` or a `Failure`")
            yield hits if isinstance(hits, Failure) else self._found(hits)
        if any(True for _ in answers):
            raise _wrong_shape(self.part, "source", "gave more answers than it was given phrases")

    def _found(self, hits: Hits) -> Found:
        images = list(_each(self.part, "source", hits.images))
        if not all(isinstance(image, str) and is_sha256(image) for image in images):
            raise _wrong_shape(self.part, "source", "must name each image by its SHA-256, in lower-case hex")
        return Found(tuple(self.locate(images).values()), hits.matches)


def _neural(part: NeuralModel, run: Callable[[Iterable[Picture]], Iterable[Any]]) -> Model[Any]:
    return Model(
        f"{part.name} {part.runtime.precision}",
        run,
        key=lambda: part.key,
        reusable_keys=lambda: part.reusable_keys,
        shares_decoder=True,
        preprocessing=lambda: part.preprocessing,
        startup_seconds=lambda: part.startup_seconds,
    )


def _own_model(part: Any, role: str, method: str, convert: Callable[[Any], Any]) -> Model[Any]:
    run = _require(part, role, method, "pictures")
    key = getattr(part, "key", None)
    if not isinstance(key, str | int | None):
        raise _wrong_shape(part, role, "has a `key` that is not text")

    def checked(pictures: Iterable[Picture]) -> Iterator[Any]:
        for outcome in _each(part, role, run(pictures)):
            try:
                yield outcome if isinstance(outcome, Undecodable | Failure) else convert(outcome)
            except (TypeError, ValueError) as error:
                raise _wrong_shape(part, role, f"gave a wrong {type(outcome).__name__}: {error}") from error

    model = Model[Any](type(part).__name__, checked)
    return model if key is None else replace(model, key=lambda: str(part.key), reusable_keys=lambda: [str(part.key)])


def _as_label(outcome: Any) -> Label | None:
    if outcome is None:
        return None
    if not isinstance(outcome, Label):
        raise TypeError("it must give a `Label` or None")
    name, class_id, confidence, tied, others = outcome
    class_id, others = class_id if class_id is None else str(class_id), tuple(filter(None, map(_as_label, others)))
    return Label(str(name), class_id, float(confidence), tuple(map(str, tied)), others)


def _as_vector(outcome: Any) -> np.ndarray:
    if (vector := np.asarray(outcome, float)).ndim != 1:
        raise TypeError("it must give one flat vector a picture")
    return vector


def _require(part: Any, role: str, name: str, *parameters: str) -> Any:
    method: Any = getattr(part, name, None)
    try:
        inspect.signature(method).bind(*parameters)
    except TypeError:
        cause = "is a class; pass an instance with" if isinstance(part, type) else "lacks"
        raise _wrong_shape(part, role, f"{cause} a method `{name}({', '.join(parameters)})`") from None
    except ValueError:  # compiled code need not have a signature
        pass
    return method


def _each(part: Any, role: str, given: Any) -> Iterator[Any]:
    if not isinstance(given, Iterable):
        raise _wrong_shape(part, role, f"gave {given!r:.60} where a list or a generator is needed")
    return iter(given)


def _wrong_shape(part: Any, role: str, problem: str) -> UsageError:
    name = part.__name__ if isinstance(part, type) else type(part).__name__
    return UsageError(f"The {role} {name} {problem}. See docs/python.md.")
