"""Fitting the fused scorer's weights: a softmax over each sentence's spans, then a calibration across sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import phraselens
from phraselens import Extractor, FusedScorer, Gold

SHAPE = ["length", "crosses_punctuation"]
CAPTIONS = [
    "seen_once",
    "scarcity",
    "commonest_word",
    "commoner_edge",
    "last_ends_captions",
    "last_takes_many",
    "first_joins_many",
    "first_follows_anything",
    "previous_word_introduces",
]
IMAGES = ["weaker_edge", "coherence", "like_first_word"]
VARIANTS = {
    "with_counts": SHAPE + CAPTIONS + IMAGES,
    "images_only": SHAPE + IMAGES + ["weakest_word", "like_last_word", "one_image", "image_count"],
}
SETS = ("flickr", "recipes")
_RIDGE = 5.0


@dataclass
class Examples:
    """The spans of gold sentences, each sentence's in the order that breaks ties."""

    gold: list[Gold]
    collection: np.ndarray  # [sentences]
    sentence: np.ndarray  # [spans]
    right: np.ndarray  # [spans]
    features: dict[str, np.ndarray]

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        return np.stack([self.features[name] for name in names], axis=1)


class WithoutCounts:
    """A collection as a web service would show it: hits, but no statistics."""

    def __init__(self, collection) -> None:
        self.search, self.read = collection.search, collection.read


def open_extractor(data: Path, name: str, store: phraselens.Store, counts: bool = True) -> Extractor:
    if name not in store.collections():
        phraselens.index(data / name, name, store=store)
    source = phraselens.open_source(name, store)
    return Extractor(source if counts else WithoutCounts(source), scorer="fused", store=store)


def collect(data: Path, store: phraselens.Store, counts: bool, features=None) -> Examples:
    features = features or FusedScorer().features
    gold, collection, rows, columns = [], [], [], []
    for name in SETS:
        items = phraselens.read_gold(data / "gold" / f"{name}.jsonl")
        for gathered in open_extractor(data, name, store, counts).gather(item.sentence for item in items):
            chunk_gold, items = items[: len(gathered.chunk.words)], items[len(gathered.chunk.words) :]
            for number, first, length, _ in gathered.spans:
                words = gathered.chunk.words[number]
                is_gold = (words.starts[first], words.ends[first + length - 1]) in chunk_gold[number].spans
                rows.append((len(gold) + number, length, first, is_gold))
            columns.append(features(gathered.evidence))
            gold += chunk_gold
            collection += [name] * len(chunk_gold)
    sentence, length, first, right = np.array(rows).T
    order = np.lexsort((first, length, sentence))
    joined = {name: torch.cat([chunk[name] for chunk in columns]).numpy()[order] for name in columns[0]}
    return Examples(gold, np.array(collection), sentence[order], right[order].astype(bool), joined)


def fit(examples: Examples, names: Sequence[str], sentences: np.ndarray) -> dict[str, float]:
    """Weights by feature name, and a bias, from the `sentences` marked True."""
    used = (sentences & (np.bincount(examples.sentence, examples.right, len(sentences)) > 0))[examples.sentence]
    matrix, right = examples.matrix(names)[used], torch.from_numpy(examples.right[used])
    groups = torch.from_numpy(np.unique(examples.sentence[used], return_inverse=True)[1])
    spread = np.where(matrix.std(axis=0) > 0, matrix.std(axis=0), 1)
    standard = torch.from_numpy((matrix - matrix.mean(axis=0)) / spread)

    def ranking_loss(weights: torch.Tensor) -> torch.Tensor:
        odds = (standard @ weights).exp()
        totals = [
            torch.zeros(int(groups.max()) + 1).double().index_add(0, groups, part) for part in (odds, odds * right)
        ]
        return (totals[0] / totals[1]).log().sum() + _RIDGE * weights.square().sum() / 2

    weights = _minimise(ranking_loss, len(names)) / spread
    logits = torch.from_numpy(matrix @ weights)
    binary_loss = torch.nn.functional.binary_cross_entropy_with_logits
    slope, bias = _minimise(lambda line: binary_loss(line[0] * logits + line[1], right.double(), reduction="sum"), 2)
    return {
        name: round(float(value), 3) for name, value in zip([*names, "bias"], [*slope * weights, bias], strict=True)
    }


def _minimise(loss, size: int) -> np.ndarray:
    point = torch.zeros(size, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([point], max_iter=300, line_search_fn="strong_wolfe")

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        (value := loss(point)).backward()
        return value

    optimiser.step(step)
    return point.detach().numpy()
