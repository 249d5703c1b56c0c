"""Refit the gate and the bar of search by content. It takes a minute, and needs Debian's wordnet-base.

Usage: python scripts/calibrate_content.py DATA   (DATA as in docs/benchmarks.md)
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import phraselens
from content_data import CONCRETE, Phrases, class_name, half_of, plain
from phraselens.sources.content.calibration import SHIPPED, WINDOW, Calibration
from phraselens.workspace import Workspace

ABSTRACT_PASSING, RECALL = 0.06, 0.76


def main(data):
    phrases, encoder = Phrases(data), Workspace(phraselens.Store()).query_encoder()

    def encoded(texts):
        return encoder.phrase_vectors(texts).float().numpy()

    names = [name for name in map(plain, sorted(phrases.people())) if " " in name and half_of(name) == 0]
    spans = [span for name in ("flickr", "recipes") for span in phrases.gold(name, 0)]
    class_names = {class_name(path) for path in (data / "imagenet").iterdir()}
    nouns = encoded([noun for noun in phrases.nouns(CONCRETE, 0) if noun not in class_names][:6000])
    abstract, function_words = encoded(phrases.abstract(0)), encoded(phrases.function_words(0)[:3500])
    held, abstract = abstract[:500], abstract[500:]
    things, others = np.concatenate([nouns, encoded(names[::3] + spans)]), np.concatenate([abstract, function_words])
    gate = LogisticRegression(C=30, max_iter=1000).fit([*things, *others], [1] * len(things) + [0] * len(others))
    bias = gate.intercept_ - np.quantile(gate.decision_function(held), 1 - ABSTRACT_PASSING)
    centre = np.concatenate([nouns[:1500], abstract[:300], function_words[:200]]).mean(axis=0)

    # The bar comes from the photos whose class has a name of one word. Those of two words measure it.
    photos = list(phraselens.embed(data / "imagenet"))
    own = [place for place, photo in enumerate(photos) if " " not in class_name(photo.path)]
    queries = encoded([class_name(photos[place].path) for place in own])
    scores = (queries - centre) @ np.stack([photo.embedding for photo in photos]).T
    right = scores[np.arange(len(own)), own]
    can_be_found = (right > scores.max(axis=1) - WINDOW) & (queries @ gate.coef_[0] + bias > 0)
    calibration = Calibration(gate.coef_[0], bias, centre, np.quantile(right * can_be_found, 1 - RECALL))
    calibration.save(SHIPPED)
    print(f"The bar is {calibration.least:.4f}; {calibration.can_be_pictured(nouns).mean():.1%} of nouns pass.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
