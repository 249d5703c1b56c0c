"""The tables of what models said about images."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from phraselens.store.folder import Store
from phraselens_models import Label, Undecodable, decoding

T = TypeVar("T")


class OutcomeTable(Generic[T]):
    name: str
    columns: tuple[str, ...]

    def __init__(self, store: Store) -> None:
        self.store = store

    def pack(self, outcome: T) -> tuple[Any, ...]:
        raise NotImplementedError

    def unpack(self, columns: Sequence[Any]) -> T:
        raise NotImplementedError

    def as_stored(self, outcome: T) -> T:
        """The outcome as a later run will read it, so that first and later runs agree."""
        return outcome

    def get(self, model: str, images: Sequence[str]) -> dict[str, T]:
        query = f"SELECT image, {', '.join(self.columns)} FROM {self.name} WHERE model = ? AND image IN"
        rows = self.store.rows_among(query, [model], list(map(bytes.fromhex, images)))
        return {row[0].hex(): self.unpack(row[1:]) for row in rows}

    def undecodable(self, images: Sequence[str]) -> dict[str, Undecodable]:
        query = "SELECT image, reason FROM undecodable WHERE decoder = ? AND image IN"
        rows = self.store.rows_among(query, [decoding.VERSION], list(map(bytes.fromhex, images)))
        return {image.hex(): Undecodable(reason) for image, reason in rows}

    def put(self, model: str, outcomes: Mapping[str, T | Undecodable]) -> None:
        good, bad = [], []
        for image, outcome in outcomes.items():
            if isinstance(outcome, Undecodable):
                bad.append((decoding.VERSION, bytes.fromhex(image), outcome.reason))
            else:
                good.append((model, bytes.fromhex(image), *self.pack(outcome)))
        self.store.database.write(f"INSERT OR IGNORE INTO {self.name} VALUES (?, ?{', ?' * len(self.columns)})", good)
        self.store.database.write("INSERT OR IGNORE INTO undecodable VALUES (?, ?, ?)", bad)


class LabelTable(OutcomeTable[Label | None]):
    name, columns = "labels", ("name", "class_id", "confidence")

    def pack(self, outcome: Label | None) -> tuple[Any, ...]:
        return (None, None, None) if outcome is None else outcome[:3]

    def unpack(self, columns: Sequence[Any]) -> Label | None:
        return None if columns[0] is None else Label(*columns)


class EmbeddingTable(OutcomeTable[np.ndarray]):
    name, columns = "embeddings", ("vector",)

    def pack(self, outcome: np.ndarray) -> tuple[Any, ...]:
        return (outcome.tobytes(),)

    def unpack(self, columns: Sequence[Any]) -> np.ndarray:
        return np.frombuffer(columns[0], "<f2")

    def as_stored(self, outcome: np.ndarray) -> np.ndarray:
        return (outcome / (np.linalg.norm(outcome) or 1)).astype("<f2")
