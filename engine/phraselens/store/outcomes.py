"""The tables of what models said about images."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from phraselens.contracts import Label, Undecodable
from phraselens.store.folder import Store

T = TypeVar("T")


class OutcomeTable(ABC, Generic[T]):
    name: str

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def pack(self, outcome: T) -> tuple[Any, ...]: ...

    @abstractmethod
    def unpack(self, *columns: Any) -> T: ...

    @abstractmethod
    def is_finite(self, outcome: T) -> bool: ...

    def as_stored(self, outcome: T) -> T:
        """The outcome as a later run will read it, so that first and later runs agree."""
        return outcome

    def get(self, model: str, images: Sequence[str]) -> dict[str, T]:
        query = f"SELECT * FROM {self.name} WHERE model = ? AND image IN"
        rows = self.store.rows_among(query, [model], list(map(bytes.fromhex, images)))
        outcomes = ((image.hex(), self.unpack(*columns)) for _, image, *columns in rows)
        return {image: outcome for image, outcome in outcomes if self.is_finite(outcome)}  # format 1 kept NaN

    def undecodable(self, decoder: int | str, images: Sequence[str]) -> dict[str, Undecodable]:
        query = "SELECT image, reason FROM undecodable WHERE decoder = ? AND image IN"
        rows = self.store.rows_among(query, [decoder], list(map(bytes.fromhex, images)))
        return {image.hex(): Undecodable(reason) for image, reason in rows}

    def put(self, model: str, decoder: int | str, outcomes: Mapping[str, T | Undecodable]) -> None:
        good, bad = [], []
        for image, outcome in outcomes.items():
            if isinstance(outcome, Undecodable):
                bad.append((decoder, bytes.fromhex(image), outcome.reason))
            else:
                good.append((model, bytes.fromhex(image), *self.pack(outcome)))
        self.store.add_rows(self.name, good, replace=True)
        self.store.add_rows("undecodable", bad, replace=True)


class LabelTable(OutcomeTable[Label | None]):
    name = "labels"

    def pack(self, outcome: Label | None) -> tuple[Any, ...]:
        if outcome is None:
            return (None,) * 5
        lists = (outcome.tied, [other[:3] for other in outcome.others])
        return *outcome[:3], *(json.dumps(own) if own else None for own in lists)

    def unpack(self, *columns: Any) -> Label | None:
        name, class_id, confidence, tied, others = columns
        if name is None or not (tied or others):
            return None if name is None else Label(name, class_id, confidence)
        ranked = tuple(Label(*other) for other in json.loads(others or "[]"))
        return Label(name, class_id, confidence, tuple(json.loads(tied or "[]")), ranked)

    def is_finite(self, outcome: Label | None) -> bool:
        return outcome is None or (outcome.confidence is not None and math.isfinite(outcome.confidence))  # NaN is NULL


class EmbeddingTable(OutcomeTable[np.ndarray]):
    name = "embeddings"

    def pack(self, outcome: np.ndarray) -> tuple[Any, ...]:
        return (outcome.tobytes(),)

    def unpack(self, *columns: Any) -> np.ndarray:
        return np.frombuffer(columns[0], "<f2")

    def as_stored(self, outcome: np.ndarray) -> np.ndarray:
        return (outcome / (np.linalg.norm(outcome) or 1)).astype("<f2")

    def is_finite(self, outcome: np.ndarray) -> bool:
        return bool(np.isfinite(outcome).all())
