"""A labeler that learns from recorded Watson replies, and labels new images in Watson's words."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phraselens.adapters import adapt_embedder, adapt_labeler
from phraselens.contracts import Failure, ImageRef, Label, Location, Model, Picture, Read, Undecodable
from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.sources import files
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable
from phraselens_models.catalog.base import NeuralLabeler
from phraselens_models.catalog.clip import ClipEmbedder
from phraselens_models.catalog.watson import WatsonRecordings
from phraselens_models.streams import batched

log = logging.getLogger("phraselens")
_NEAR, _NEIGHBOURS, _BROAD_CLASSES = 0.65, 64, 5
_REACH, _RIDGE = 0.25, 0.3  # of the kernel regression that weighs the neighbours
_LISTED_FIRST = 0.01  # breaks a tie between a reply's top classes


class _Seen(NamedTuple):
    sha256: str
    vector: np.ndarray
    broad: Label


class WatsonLike:
    """The recorded images nearest to a new one vote on its class, and together they count as much as `broad` does.

    Where none is near, its label is the broad one.
    """

    def __init__(self, path: Path, embedder: ClipEmbedder, broad: NeuralLabeler, store: Store) -> None:
        self.name, self.networks, self.store = f"watson-like:{path}", (embedder, broad), store
        self.path = path
        self._embeddings = Inference(adapt_embedder(embedder), EmbeddingTable(store))
        self._broad = Inference(adapt_labeler(broad, _BROAD_CLASSES), LabelTable(store))
        recordings = WatsonRecordings(path)
        pairs = recordings.with_images()
        identities = files.identify([Location(str(image)) for image in pairs], store)
        self.files = recordings.files
        self.replies = {
            x: label for x, label in zip(identities, pairs.values(), strict=True) if isinstance(x, ImageRef)
        }
        if not self.replies:
            raise UsageError(
                f"None of the replies in {path} has its image there. Put each image beside its reply, as a.jpg "
                "beside a.jpg.json, or under that folder by the name that the reply records."
            )

    def offline_copy(self) -> "WatsonLike":
        embedder, broad = self.networks
        return WatsonLike(self.path, embedder.offline_copy(), broad.offline_copy(), self.store)

    def as_model(self, held_out: bool) -> Model[Label | None]:
        """With `held_out`, an image's own reply has no vote."""

        def key() -> str:
            return self.key + ".held-out" * held_out

        model = Model[Label | None](self.name, partial(self.label, held_out=held_out), key, lambda: [key()])
        networks = (self._embeddings.model, self._broad.model)
        return replace(model, classes=lambda: self.classes, networks=networks, files=self.files)

    @cached_property
    def key(self) -> str:
        archive = sorted((image.sha256, repr(label)) for image, label in self.replies.items())
        parts = [archive, *(network.reusable_keys for network in self.networks)]
        return f"{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]}:watson-like.2"

    @cached_property
    def classes(self) -> list[Label]:
        recorded = {own.name for label in self.replies.values() for own in (label, *label.others)}
        return [*self.networks[1].classes, *map(Label, sorted(recorded))]

    def label(self, pictures: Iterable[Picture], held_out: bool = False) -> Iterator[Label | Undecodable | Failure]:
        for batch in batched(pictures, 128):
            images = [ImageRef(hashlib.sha256(picture.data).hexdigest(), "") for picture in batch]
            for seen in self._see(images, dict(zip(images, batch, strict=True)).__getitem__):
                yield self._vote(seen, held_out) if isinstance(seen, _Seen) else seen

    def _see(self, images: Sequence[ImageRef], read: Read) -> Iterator[_Seen | Undecodable | Failure]:
        found: list[dict[ImageRef, Any]] = [self._embeddings.get(images, read), self._broad.get(images, read)]
        for image in images:
            outcomes = [own[image] for own in found]
            yield next((x for x in outcomes if isinstance(x, Undecodable | Failure)), _Seen(image.sha256, *outcomes))

    @cached_property
    def _archive(self) -> tuple[list[_Seen], list[Label], np.ndarray]:
        log.info("Learning from the %d recorded images of %s.", len(self.replies), self.name)
        seen = zip(
            self._see([*self.replies], lambda x: files.open_image(x, self.store)), self.replies.values(), strict=True
        )
        if not (usable := [(image, label) for image, label in seen if isinstance(image, _Seen)]):
            raise UsageError(f"None of the images of {self.name} can be read. Check them with `phraselens label`.")
        images, labels = map(list, zip(*usable, strict=True))
        return images, labels, np.stack([image.vector for image in images]).astype(np.float32)

    def _vote(self, image: _Seen, held_out: bool) -> Label:
        recorded, labels, vectors = self._archive
        cosines = vectors @ image.vector.astype(np.float32)
        order = np.argsort(-cosines, kind="stable")[: _NEIGHBOURS + 1].tolist()
        own = [place for place in order if recorded[place].sha256 == image.sha256]
        if own and not held_out:
            return labels[own[0]]
        near = [place for place in order if place not in own][:_NEIGHBOURS]
        if not near or cosines[near[0]] < _NEAR:
            return image.broad
        kernel = _kernel([image, *(recorded[place] for place in near)])
        weights = np.linalg.solve(kernel[1:, 1:] + _RIDGE * np.eye(len(near)), kernel[0, 1:])
        votes = defaultdict[str, float](float)
        for label, weight in zip(map(labels.__getitem__, near), weights / max(weights.sum(), 1e-3), strict=True):
            votes[label.name] += weight * _LISTED_FIRST
            for name in (label.name, *label.tied):
                votes[name] += weight
        for name, share in _shares(image.broad).items():
            votes[name] += share
        ranked = sorted(((name, vote) for name, vote in votes.items() if vote > 0), key=lambda entry: -entry[1])[:10]
        best, *others = (Label(name, None, round(min(1.0, float(vote) / 2), 4)) for name, vote in ranked)
        return best._replace(others=tuple(others))


def _shares(broad: Label) -> dict[str, float]:
    return {label.name: label.confidence for label in (broad, *broad.others[: _BROAD_CLASSES - 1])}


def _kernel(images: Sequence[_Seen]) -> np.ndarray:
    """How alike each two are, by their embeddings and their broad labels."""
    vectors, shares = np.stack([image.vector for image in images]).astype(float), [_shares(x.broad) for x in images]
    names = sorted({name for own in shares for name in own})
    broad = np.array([[own.get(name, 0) for name in names] for own in shares])
    return np.exp((vectors @ vectors.T - 1) / _REACH) + broad @ broad.T
