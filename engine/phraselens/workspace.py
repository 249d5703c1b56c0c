"""Turning each name, or a user's own object, into a part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phraselens.adapters import OwnSource, adapt_embedder, adapt_labeler, check_scorer
from phraselens.contracts import Embedder, ImageSource, Label, Labeler, Model, Runtime, Scorer, Source, TextModels
from phraselens.defaults import CLIP_MODEL, MODEL, MULTILINGUAL_MODEL, SAMPLE, WATSON_WORDS_MODEL, WEB_SOURCES
from phraselens.errors import UsageError, did_you_mean
from phraselens.inputs.lines import read_vocabulary
from phraselens.scoring.registry import make_scorer
from phraselens.sources.base import BuiltInSource, NoSource
from phraselens.sources.collection.index_files import read_about
from phraselens.sources.collection.sample import ensure_sample
from phraselens.sources.collection.search import CaptionedCollection, Collection, Corpus, damage_explained
from phraselens.sources.several import Several
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store, StrPath
from phraselens.watson_like import WatsonLike
from phraselens_models.catalog.base import NeuralLabeler
from phraselens_models.catalog.classifiers import open_classifier
from phraselens_models.catalog.clip import ClipEmbedder, ZeroShotLabeler
from phraselens_models.catalog.watson import WatsonRecordings
from phraselens_models.catalog.weights import Shelf

if TYPE_CHECKING:
    from phraselens.sources.web.source import WebSource
    from phraselens_models.catalog.text_encoders import ClipQueries, TextEncoder

Sources = ImageSource | Source | str | Sequence[ImageSource | Source | str] | None


@dataclass(frozen=True)
class Workspace:
    """The settings under which a job opens its parts. `encoding` is that of a vocabulary."""

    store: Store
    runtime: Runtime | None = None
    offline: bool = False
    clip_model: Embedder | str = CLIP_MODEL
    encoding: str = "utf-8"
    web: WebOptions | None = None

    def source(self, given: Sources) -> ImageSource:
        if isinstance(given, str):
            return open_source(given, self.store, web=self.web, offline=self.offline, runtime=self.runtime)
        if given is None or isinstance(given, list | tuple):
            members = [self.source(own) for own in given or ()]
            return Several(members) if len(members) > 1 else members[0] if members else NoSource()
        return given if isinstance(given, BuiltInSource | OwnSource) else OwnSource(given)

    def labeler(self, given: Labeler | str, top: int = 1, held_out: bool = False) -> Model[Label | None]:
        opened: Labeler | str = given
        if isinstance(given, str):
            zero_shot = self.clip_model if isinstance(self.clip_model, str) else CLIP_MODEL
            options: dict[str, Any] = {"runtime": self.runtime, "offline": self.offline, "encoding": self.encoding}
            opened = open_labeler(given, self.store, clip_model=zero_shot, **options)
        if isinstance(opened, WatsonLike):
            return opened.as_model(held_out)
        model = adapt_labeler(opened, top)
        if isinstance(given, str) and given.startswith("clip:"):
            return replace(model, name=f"{given} {model.name}", files=[Path(given.removeprefix("clip:")).expanduser()])
        return model

    def embedder(self) -> Model[np.ndarray]:
        if not isinstance(self.clip_model, str):
            return adapt_embedder(self.clip_model)
        return adapt_embedder(open_embedder(self.clip_model, self.store, runtime=self.runtime, offline=self.offline))

    def text_encoder(self, name: str) -> "TextEncoder":
        from phraselens_models.catalog.text_encoders import open_text_encoder

        return open_text_encoder(name, name == MULTILINGUAL_MODEL, self.runtime, _shelf(self.store, self.offline))

    def query_encoder(self) -> "ClipQueries":
        """For search by content, which is calibrated for this one model."""
        from phraselens_models.catalog.text_encoders import ClipQueries

        return ClipQueries(CLIP_MODEL, self.runtime, _shelf(self.store, self.offline))

    def text_models(self, name: str) -> TextModels:
        """`name` is what `--text-model` takes."""
        named = {"auto": None, "clip": CLIP_MODEL, "multilingual": MULTILINGUAL_MODEL}.get(name, name)
        return TextModels(named, cache(self.text_encoder))


def is_watson(model: object) -> bool:
    return isinstance(model, WatsonRecordings) or (isinstance(model, str) and model.startswith("watson:"))


def open_scorer(given: Scorer | str) -> Scorer:
    return make_scorer(given) if isinstance(given, str) else check_scorer(given)


def open_source(
    name: str,
    store: Store | StrPath | None = None,
    *,
    web: WebOptions | None = None,
    offline: bool = False,
    runtime: Runtime | None = None,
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
        known = dict.fromkeys([*collections, SAMPLE, *WEB_SOURCES])
        advice = f"Use one of {', '.join(known)}, or make one with `phraselens index PATH --name NAME`."
        raise UsageError(f"There is no source {name!r} in {store.path}. {did_you_mean(name, known)}{advice}")
    return open_collection(name, Workspace(store, runtime, offline))


def open_collection(name: str, workspace: Workspace) -> Collection:
    store, folder = workspace.store, workspace.store.collections()[name]
    with damage_explained(name):
        kind = read_about(folder).get("kind")
    if kind == "content":
        from phraselens.sources.content.search import ContentCollection

        return ContentCollection(name, folder, store, workspace.query_encoder())
    return (Corpus if kind == "corpus" else CaptionedCollection)(name, folder, store)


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
    kind, _, path = name.partition(":")
    if kind == "watson":
        return WatsonRecordings(Path(path).expanduser())
    shelf = _shelf(Store.of(store), offline)
    if kind == "watson-like":
        networks = ClipEmbedder(CLIP_MODEL, runtime, shelf), open_classifier(WATSON_WORDS_MODEL, runtime, shelf)
        return WatsonLike(Path(path).expanduser(), *networks, Store.of(store))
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
