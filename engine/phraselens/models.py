"""Opening labelers and embedders by name, with their weights looked up through the store."""

from pathlib import Path

from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.inputs.lines import read_vocabulary
from phraselens.store.folder import Store, StrPath
from phraselens_models import Runtime
from phraselens_models.base import NeuralLabeler
from phraselens_models.classifiers import open_classifier
from phraselens_models.clip import ClipEmbedder, ZeroShotLabeler
from phraselens_models.watson import WatsonRecordings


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
    shelf = Store.of(store).shelf(offline)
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
    return ClipEmbedder(name, runtime, Store.of(store).shelf(offline))
