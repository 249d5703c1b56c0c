import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, by_paper, lines, run, write_collection
from phraselens import Gold, Sentence
from phraselens.evaluation.estimates import adjusted_rand_index, rank_correlation
from phraselens_models.images.decoding import decode

SENTENCES = ["My tabby cat sleeps next to a coffee cup.", "The pilot in a space suit", "a view of the launch pad"]


def test_figures_and_errors(extractor, street):
    gold = [
        Gold(Sentence("a fire hydrant near a tree", 1), [(2, 14)]),
        Gold(Sentence("an old fire hydrant", 2), [(3, 19)]),
        Gold(Sentence("the morning paper or a fire hydrant", 3), [(23, 35)]),
        Gold(Sentence("purple rain", 4), [(0, 11)]),
    ]
    (street / "white-0.jpg").unlink()
    paper, npmi, chance = phraselens.evaluate(gold, extractor, top=2)
    figures = {name: figure.value for name, figure in paper.figures.items()}
    assert figures == {"exact": 0.25, "overlap": 0.5, "precision": 0.25, "recall": 0.25, "f1": 0.25}
    assert paper.incomplete == 1 and paper.figures["exact"].low < 0.25 < paper.figures["exact"].high
    assert [error["id"] for error in paper.errors()] == [2, 3, 4]
    assert (npmi.scorer, chance.scorer, chance.results[3].concepts[0].text) == ("npmi", "random", "purple rain")


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=30))
def test_statistics_agree_with_the_standard_libraries(pairs):
    first, second = zip(*pairs, strict=True)
    assert adjusted_rand_index(first, second).value == pytest.approx(adjusted_rand_score(first, second), abs=1e-4)
    if (correlation := rank_correlation(first, second)) is not None:
        assert correlation == pytest.approx(spearmanr(first, second).statistic, abs=1e-9)


def test_clip_tells_apart_images_that_only_share_a_label(tmp_path, store):
    class Pixels:
        def embed(self, pictures):
            return [np.asarray(decode(data), float).mean(axis=(0, 1)) for data, _ in pictures]

    shades = ["red", "orange", "deeppink", "tomato", "crimson"]
    captions = [*((f"{shade}-0", "this time") for shade in shades), *((f"red-{n}", "big mac") for n in range(5))]
    phraselens.index(write_collection(tmp_path / "own", captions), "own", store=store)
    paper = by_paper("own", model=ColourLabeler(), clip_model=Pixels(), store=store)
    assert [c.score for c in paper("this time, big mac", top=2).concepts] == [1, 1]
    best, other = paper.with_scorer("clip")("this time, big mac", top=2).concepts
    assert best.text == "big mac" and best.score > 0.99 > other.score


def test_evaluate_compare_and_terms_on_the_command_line(sample_store, tmp_path):
    common = ["--source", "sample", "--store", sample_store]
    (gold := tmp_path / "gold.conll").write_text("my O\ntabby B-X\ncat I-X\n\nthe O\ncoffee B-X\ncup I-X\nis O\n")
    rows = json.loads(
        run("evaluate", gold, *common, "--scorer", "paper", "--scorer", "fused", "--format", "json").stdout
    )
    assert [(row["scorer"], row["exact"]["value"]) for row in rows[:2]] == [("paper", 1), ("fused", 1)]
    (sentences := tmp_path / "in.txt").write_text("\n".join([*SENTENCES, "TABBY CAT", "one tabby cat"]))
    models = ["--model", "resnet50.a1_in1k", "--model", SMALL_MODEL]
    same, other = lines(run("compare", "-i", sentences, *common, *models, "--format", "jsonl"))
    assert (
        same["same_winner"]["value"] == same["rank_correlation"]["value"] == 1 >= other["rank_correlation"]["value"] > 0
    )
    top = lines(run("terms", "-", stdin=run("extract", "-i", sentences, *common, "--scorer", "paper").stdout))[0]
    assert (top["term"], top["count"], top["labels"]) == ("tabby cat", 3, ["Egyptian cat"])
