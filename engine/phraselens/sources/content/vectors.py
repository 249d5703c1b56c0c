"""The embeddings of a collection, and the nearest of them to a query."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

DIMENSIONS = 512
EXACT_UP_TO = 100_000
_VECTORS, _APPROXIMATE = "vectors.f16", "vectors.faiss"
_BLOCK, _QUERIES = 1 << 14, 512
# Text lies apart from all pictures, so its neighbours are spread over many cells.
_CELLS_SEARCHED, _SPARE_IF_EXACT, _SPARE = 0.4, 8, 120


def write_vectors(folder: Path, vectors: Iterable[np.ndarray]) -> Path:
    with (folder / _VECTORS).open("wb") as file:
        file.writelines(vector.astype("<f2").tobytes() for vector in vectors)
    if (folder / _VECTORS).stat().st_size > EXACT_UP_TO * 2 * DIMENSIONS:
        _write_approximate(folder)
    return folder / _VECTORS


def _write_approximate(folder: Path) -> None:
    import faiss

    vectors = _mapped(folder)
    cells = round(math.sqrt(len(vectors)))
    index: Any = faiss.index_factory(DIMENSIONS, f"IVF{cells},PQ{DIMENSIONS // 2}x4fsr", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.min_points_per_centroid = 6, 1
    index.train(vectors[:: max(1, cells // 50)].astype(np.float32))
    for first in range(0, len(vectors), 4 * _BLOCK):
        index.add(vectors[first : first + 4 * _BLOCK].astype(np.float32))
    index.nprobe = math.ceil(_CELLS_SEARCHED * cells)
    (folder / _APPROXIMATE).write_bytes(faiss.serialize_index(index).data)


def _mapped(folder: Path) -> np.ndarray:
    return np.asarray(np.memmap(folder / _VECTORS, "<f2", "c")).reshape(-1, DIMENSIONS)


class Vectors:
    """On a GPU, the search is exact at any size."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self.rows, self.device = _mapped(folder), device
        has_index = device == "cpu" and (folder / _APPROXIMATE).exists()
        self._index_bytes = np.memmap(folder / _APPROXIMATE, mode="r") if has_index else None

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each query, the numbers of its nearest rows and their products with it, best first."""
        parts = [self._nearest(queries[first : first + _QUERIES], count) for first in range(0, len(queries), _QUERIES)]
        return np.concatenate([numbers for numbers, _ in parts]), np.concatenate([scores for _, scores in parts])

    def _nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Candidates are scored again, each query by itself, so that no order depends on the batch."""
        if self._index_bytes is None:
            candidates = self._scanned(torch.from_numpy(queries).float(), count + _SPARE_IF_EXACT)
        else:
            candidates = self._index.search(queries.astype(np.float32), min(len(self.rows), 2 * count + _SPARE))[1]
        rows, pairs = torch.from_numpy(self.rows), zip(torch.from_numpy(candidates), queries, strict=True)
        scores = np.stack([(rows[own].float().numpy() * query).sum(axis=1) for own, query in pairs])
        scores[candidates < 0] = -np.inf
        order = np.lexsort((candidates, -scores))[:, :count]
        return np.take_along_axis(candidates, order, 1), np.take_along_axis(scores, order, 1)

    def _scanned(self, queries: torch.Tensor, count: int) -> np.ndarray:
        scores, numbers, queries = [], [], queries.to(self.device)
        for place, block in enumerate(self._blocks):
            best = (queries @ block.float().T).topk(min(count, len(block)))
            scores.append(best.values)
            numbers.append(best.indices + place * _BLOCK)
        best = torch.cat(scores, dim=1).topk(min(count, len(self.rows)))
        return torch.cat(numbers, dim=1).gather(1, best.indices).cpu().numpy()

    @cached_property
    def _blocks(self) -> list[torch.Tensor]:
        return [block.to(self.device) for block in torch.from_numpy(self.rows).split(_BLOCK)]

    @cached_property
    def _index(self) -> Any:
        import faiss

        return faiss.deserialize_index(np.asarray(self._index_bytes))
