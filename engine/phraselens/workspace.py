"""Turning each name, or a user's own object, into a part."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from phraselens.adapters import OwnSource, adapt_embedder, adapt_labeler, check_scorer
from phraselens.contracts import Embedder, ImageSource, Label, Labeler, Model, Runtime, Scorer, Source, TextModels
from phraselens.defaults import CLIP_MODEL, MODEL, MULTILINGUAL_MODEL, SAMPLE, WEB_SOURCES
from phraselens.errors import UsageError
from phraselens.inputs.lines import read_vocabulary
from phraselens.scoring.registry import make_scorer
from phraselens.sources.base import BuiltInSource, NoSource
from phraselens.sources.collection.sample import ensure_sample
from phraselens.sources.collection.search import Collection
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store, StrPath
from phraselens_models.catalog.base import NeuralLabeler
from phraselens_models.catalog.classifiers import open_classifier
from phraselens_models.catalog.clip import ClipEmbedder, ZeroShotLabeler
from phraselens_models.catalog.watson import WatsonRecordings
from phraselens_models.catalog.weights import Shelf

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource
    from phraselens_models.catalog.text_encoders import TextEncoder


@dataclass(frozen=True)
class Workspace:
    """The settings under which a job opens its parts. `encoding` is that of a vocabulary."""

    store: Store
    runtime: Runtime | None = None
    offline: bool = False
    clip_model: Embedder | str = CLIP_MODEL
    encoding: str = "utf-8"
    web: WebOptions | None = None

    def source(self, given: ImageSource | Source | str | None) -> ImageSource:
        if given is None:
            return NoSource()
        if isinstance(given, str):
            return open_source(given, self.store, web=self.web, offline=self.offline)
        return given if isinstance(given, BuiltInSource | OwnSource) else OwnSource(given)

    def labeler(self, given: Labeler | str) -> Model[Label | None]:
        if not isinstance(given, str):
            return adapt_labeler(given)
        zero_shot = self.clip_model if isinstance(self.clip_model, str) else CLIP_MODEL
        opened = open_labeler(
            given, self.store, clip_model=zero_shot, runtime=self.runtime, offline=self.offline, encoding=self.encoding
        )
        model = adapt_labeler(opened)
        if given.startswith("clip:"):
            return replace(model, name=f"{given} {model.name}", files=[Path(given.removeprefix("clip:")).expanduser()])
        return model

    def embedder(self) -> Model[np.ndarray]:
        if not isinstance(self.clip_model, str):
            return adapt_embedder(self.clip_model)
        return adapt_embedder(open_embedder(self.clip_model, self.store, runtime=self.runtime, offline=self.offline))

    def text_encoder(self, name: str) -> "TextEncoder":
        from phraselens_models.catalog.text_encoders import open_text_encoder

        return open_text_encoder(name, name == MULTILINGUAL_MODEL, self.runtime, _shelf(self.store, self.offline))

    def text_models(self, name: str) -> TextModels:
        """`name` is what `--text-model` takes."""
        named = {"auto": None, "clip": CLIP_MODEL, "multilingual": MULTILINGUAL_MODEL}.get(name, name)
        return TextModels(named, cache(self.text_encoder))


def is_watson(model: object) -> bool:
    return isinstance(model, WatsonRecordings) or (isinstance(model, str) and model.startswith("watson:"))


def open_scorer(given: Scorer | str) -> Scorer:
    return make_scorer(given) if isinstance(given, str) else check_scorer(given)


def open_source(
    name: str, store: Store | StrPath | None = None, *, web: WebOptions | None = None, offline: bool = False
) -> "Collection | WebSource":
    """`sample`, a name given to `index`, or a web source."""
    store = Store.of(store)
    if name in WEB_SOURCES:
        from phraselens.sources.web.source import WebSource

        return WebSource(name, store, web or WebOptions(), offline)
    if name == SAMPLE:
        ensure_sample(store)
    collections = store.collections()
    if name not in collections:
        known = ", ".join(dict.fromkeys([*collections, SAMPLE, *WEB_SOURCES]))
        raise UsageError(
            f"There is no source {name!r} in {store.path}. Use one of {known}, "
            "or make one with `phraselens index PATH --name NAME`."
        )
    return Collection(name, collections[name], store)


def open_labeler(
    name: str = MODEL,
    store: Store | StrPath | None = None,
    *,
    clip_model: str = CLIP_MODEL,
    runtime: Runtime | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> NeuralLabeler | WatsonRecordings:
    """Any name that `--model` takes. No weights are loaded until an image needs them."""
    kind, _, path = name.partition(":")
    if kind == "watson":
        return WatsonRecordings(Path(path).expanduser())
    shelf = _shelf(Store.of(store), offline)
    if kind == "clip":
        return ZeroShotLabeler(read_vocabulary(Path(path).expanduser(), encoding), clip_model, runtime, shelf)
    return open_classifier(name, runtime, shelf)


def open_embedder(
    name: str = CLIP_MODEL,
    store: Store | StrPath | None = None,
    *,
    runtime: Runtime | None = None,
    offline: bool = False,
) -> ClipEmbedder:
    """Any name that `--clip-model` takes."""
    return ClipEmbedder(name, runtime, _shelf(Store.of(store), offline))


def _shelf(store: Store, offline: bool) -> Shelf:
    return Shelf(tuple(folder / "models" for folder in store.folders), offline, store.digest)
