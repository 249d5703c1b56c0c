"""Refit the fused scorer's shipped weights and its centre for web sources.

Usage: python scripts/fit_fused.py DATA   (the folder that docs/benchmarks.md describes; uses $PHRASELENS_STORE)
"""

import json
import sys
from pathlib import Path

import numpy as np

import phraselens
from fused_fitting import SETS, VARIANTS, collect, fit, open_extractor
from phraselens import Picture
from phraselens.sources.files import find_images

OUTPUT = Path(__file__).parents[1] / "engine/phraselens/scoring"
WEB_LIKE = ("imagenet", "watson", "web-results")


def mean_embedding(data: Path, store: phraselens.Store) -> dict:
    """The mean over several kinds of photo, each kind weighing the same."""
    means = []
    for name in SETS:
        extractor = open_extractor(data, name, store)
        means.append(
            np.mean([*extractor.embeddings.get(extractor.source.sample(), extractor.source.read).values()], 0, "f4")
        )
    embedder = extractor.embeddings.model
    for name in WEB_LIKE:
        vectors = embedder.embed(Picture(Path(image.path).read_bytes()) for image in find_images([data / name]))
        means.append(np.mean([vector for vector in vectors if isinstance(vector, np.ndarray)], axis=0))
    return {
        "weights_sha256": embedder.weights_sha256,
        "mean_embedding": [round(float(x), 5) for x in np.mean(means, 0)],
    }


def main(data: Path) -> None:
    with phraselens.Store() as store:
        (OUTPUT / "centre.json").write_text(json.dumps(mean_embedding(data, store)) + "\n")
        weights = {}
        for variant, names in VARIANTS.items():
            examples = collect(data, store, counts=variant == "with_counts")
            weights[variant] = fit(examples, names, np.ones(len(examples.gold), bool))
    (OUTPUT / "weights.json").write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
