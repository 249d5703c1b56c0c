"""A collection whose images are found by their CLIP embeddings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phraselens.contracts import SourceTraits
from phraselens.errors import PhraselensError
from phraselens.sources.collection.phrase_index import NO_RANKING, Ranking
from phraselens.sources.collection.search import Collection
from phraselens.sources.content.calibration import WINDOW, Calibration
from phraselens.sources.content.vectors import Vectors
from phraselens.store import Store
from phraselens_models.catalog.text_encoders import ClipQueries

MAX_WORDS = 6  # a longer run describes a scene, and names nothing


class ContentCollection(Collection):
    kind = "content"

    def __init__(self, name: str, folder: Path, store: Store, encoder: ClipQueries) -> None:
        self.encoder, self.calibration = encoder, Calibration.load()
        super().__init__(name, folder, store)

    def _open(self, folder: Path, traits: SourceTraits) -> SourceTraits:
        self.vectors = Vectors(folder, self.encoder.device)
        return replace(traits, unpruned=MAX_WORDS)

    def offline_copy(self) -> "ContentCollection":
        return ContentCollection(self.name, self._folder, self.store, self.encoder.offline_copy())

    def rank(self, phrases: Sequence[str], depth: int) -> list[Ranking]:
        rankings = [NO_RANKING] * len(phrases)
        places = np.flatnonzero([0 < len(phrase.split()) <= MAX_WORDS for phrase in phrases])
        if not len(places):
            return rankings
        if self.encoder.fingerprint != self.about["weights"]:
            raise PhraselensError(f"{self.name} was embedded with other CLIP weights. Run `phraselens index` again.")
        vectors = self.encoder.phrase_vectors([phrases[place] for place in places.tolist()]).float().numpy()
        if not (passes := self.calibration.can_be_pictured(vectors)).any():
            return rankings
        nearest = self.vectors.nearest(vectors[passes] - self.calibration.centre, depth)
        bar = self.calibration.bar(len(self.vectors.rows))
        for place, numbers, scores in zip(places[passes], *nearest, strict=True):
            if scores[0] > bar:
                rankings[place] = numbers[scores > max(bar, scores[0] - WINDOW)].tolist(), 0, float(scores[0] - bar)
        return rankings
