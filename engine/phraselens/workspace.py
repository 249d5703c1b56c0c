"""Turning each name, or a user's own object, into a part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phraselens.adapters import OwnSource, adapt_embedder, adapt_labeler, check_scorer
from phraselens.contracts import Embedder, ImageSource, Label, Labeler, Model, Runtime, Scorer, Source, TextModels
from phraselens.defaults import CLIP_MODEL, MODEL, MULTILINGUAL_MODEL, SAMPLE, WATSON_WORDS_MODEL, WEB_SOURCES
from phraselens.errors import UsageError, did_you_mean
from phraselens.inputs.lines import read_vocabulary
from phraselens.scoring.registry import default_scorer, make_scorers
from phraselens.sources.base import BuiltInSource, NoSource
from phraselens.sources.collection.index_files import read_about
from phraselens.sources.collection.sample import ensure_sample
from phraselens.sources.collection.search import CaptionedCollection, Collection, Corpus, damage_explained
from phraselens.sources.several import Several
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store, StrPath
from phraselens.watson_like import WatsonLike
from phraselens_models.catalog.base import NeuralLabeler, NeuralModel
from phraselens_models.catalog.classifiers import open_classifier
from phraselens_models.catalog.clip import ClipEmbedder, ZeroShotLabeler
from phraselens_models.catalog.watson import WatsonRecordings
from phraselens_models.catalog.weights import Shelf

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource
    from phraselens_models.catalog.text_encoders import ClipQueries, TextEncoder

Sources = ImageSource | Source | str | Sequence[ImageSource | Source | str] | None
_TEXT_MODELS = {"auto": None, "clip": CLIP_MODEL, "multilingual": MULTILINGUAL_MODEL}


@dataclass(frozen=True)
class Workspace:
    """The settings under which a run opens its parts. A run builds one, and passes it on.

    `encoding` is that of a vocabulary. `offline` also binds the built-in parts that were opened elsewhere.
    """

    store: Store
    runtime: Runtime | None = None
    offline: bool = False
    clip_model: Embedder | str = CLIP_MODEL
    encoding: str = "utf-8"
    web: WebOptions | None = None

    def source(self, given: Sources) -> ImageSource:
        """One source that stands for all those given."""
        members = self.sources(given)
        if len(members) > 1:
            return Several(members)
        return members[0] if members else NoSource()

    def sources(self, given: Sources) -> list[ImageSource]:
        if given is None or isinstance(given, list | tuple):
            return [self.source(member) for member in given or ()]
        if isinstance(given, str):
            return [self.named_source(given)]
        if isinstance(given, BuiltInSource | OwnSource):
            return [given.offline_copy() if self.offline else given]
        return [OwnSource(given)]

    def named_source(self, name: str) -> "Collection | WebSource":
        if name in WEB_SOURCES:
            from phraselens.sources.web.source import WebSource

            return WebSource(name, self.store, self.web or WebOptions(), self.offline)
        if name == SAMPLE:
            ensure_sample(self.store)
        collections = self.store.collections()
        if name not in collections:
            known = dict.fromkeys([*collections, SAMPLE, *WEB_SOURCES])
            advice = f"Use one of {', '.join(known)}, or make one with `phraselens index PATH --name NAME`."
            raise UsageError(f"There is no source {name!r} in {self.store.path}. {did_you_mean(name, known)}{advice}")
        return self.collection(name)

    def collection(self, name: str) -> Collection:
        """One that the store is known to have."""
        folder = self.store.collections()[name]
        with damage_explained(name):
            kind = read_about(folder).get("kind")
        if kind == "content":
            from phraselens.sources.content.search import ContentCollection

            return ContentCollection(name, folder, self.store, self.query_encoder())
        if kind == "corpus":
            return Corpus(name, folder, self.store)
        return CaptionedCollection(name, folder, self.store)

    def labeler(self, given: Labeler | str, top: int = 1, held_out: bool = False) -> Model[Label | None]:
        labeler = self.named_labeler(given) if isinstance(given, str) else self._bound(given)
        if isinstance(labeler, WatsonLike):
            return labeler.as_model(held_out)
        model = adapt_labeler(labeler, top)
        if isinstance(given, str) and given.startswith("clip:"):
            return replace(model, files=[_path_in(given)])
        return model

    def named_labeler(self, name: str) -> NeuralLabeler | WatsonRecordings | WatsonLike:
        kind = name.partition(":")[0]
        if kind == "watson":
            return WatsonRecordings(_path_in(name))
        if kind == "watson-like":
            broad = open_classifier(WATSON_WORDS_MODEL, self.runtime, self._shelf)
            return WatsonLike(_path_in(name), self.named_embedder(CLIP_MODEL), broad, self.store)
        if kind == "clip":
            clip_model = self.clip_model if isinstance(self.clip_model, str) else CLIP_MODEL
            vocabulary = read_vocabulary(_path_in(name), self.encoding)
            return ZeroShotLabeler(vocabulary, clip_model, self.runtime, self._shelf)
        return open_classifier(name, self.runtime, self._shelf)

    def classes(self, model: str | None) -> Sequence[Label] | None:
        """The classes behind printed labels. None stands for the default model's, which need no download."""
        return None if model in (None, MODEL) else self.labeler(str(model)).classes()

    def embedder(self) -> Model[np.ndarray]:
        given = self.clip_model
        return adapt_embedder(self.named_embedder(given) if isinstance(given, str) else self._bound(given))

    def named_embedder(self, name: str) -> ClipEmbedder:
        return ClipEmbedder(name, self.runtime, self._shelf)

    @cached_property
    def text_encoder(self) -> Callable[[str], "TextEncoder"]:
        """Opens each encoder once."""

        def open_encoder(name: str) -> "TextEncoder":
            from phraselens_models.catalog.text_encoders import open_text_encoder

            return open_text_encoder(name, name == MULTILINGUAL_MODEL, self.runtime, self._shelf)

        return cache(open_encoder)

    def text_models(self, name: str) -> TextModels:
        """`name` is what `--text-model` takes."""
        return TextModels(_TEXT_MODELS.get(name, name), self.text_encoder, self.runtime)

    def query_encoder(self) -> "ClipQueries":
        """For search by content, which is calibrated for this one model."""
        from phraselens_models.catalog.text_encoders import ClipQueries

        return ClipQueries(CLIP_MODEL, self.runtime, self._shelf)

    @property
    def _shelf(self) -> Shelf:
        return Shelf(tuple(folder / "models" for folder in self.store.folders), self.offline, self.store.digest)

    def _bound(self, model: Any) -> Any:
        return model.offline_copy() if self.offline and isinstance(model, NeuralModel | WatsonLike) else model


def _path_in(name: str) -> Path:
    return Path(name.partition(":")[2]).expanduser()


def is_watson(model: object) -> bool:
    return isinstance(model, WatsonRecordings) or (isinstance(model, str) and model.startswith("watson:"))


def open_scorers(
    names: Sequence[str], model: object = None, images: int | None = None, weights: Sequence[float] | None = None
) -> dict[str, Scorer]:
    """Scorers by name. With no name, it is the default for this labeler and these weights."""
    default = default_scorer(is_about_labels=weights is not None or is_watson(model))
    return make_scorers(names or [default], images, weights)


def open_scorer(
    given: Scorer | str | None, model: object = None, images: int | None = None, weights: Sequence[float] | None = None
) -> Scorer:
    if given is not None and not isinstance(given, str):
        return check_scorer(given)
    [scorer] = open_scorers([] if given is None else [given], model, images, weights).values()
    return scorer


def open_source(
    name: str,
    store: Store | StrPath | None = None,
    *,
    web: WebOptions | None = None,
    offline: bool = False,
    runtime: Runtime | None = None,
) -> "Collection | WebSource":
    """`sample`, a name given to `index`, or a web source."""
    return Workspace(Store.of(store), runtime, offline, web=web).named_source(name)


def open_labeler(
    name: str = MODEL,
    store: Store | StrPath | None = None,
    *,
    clip_model: str = CLIP_MODEL,
    runtime: Runtime | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> NeuralLabeler | WatsonRecordings | WatsonLike:
    """Any name that `--model` takes. No weights are loaded until an image needs them."""
    return Workspace(Store.of(store), runtime, offline, clip_model, encoding).named_labeler(name)


def open_embedder(
    name: str = CLIP_MODEL,
    store: Store | StrPath | None = None,
    *,
    runtime: Runtime | None = None,
    offline: bool = False,
) -> ClipEmbedder:
    """Any name that `--clip-model` takes."""
    return Workspace(Store.of(store), runtime, offline).named_embedder(name)
