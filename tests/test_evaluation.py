import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, lines, run, write_collection
from phraselens import Extractor, Gold, Sentence
from phraselens.evaluation.estimates import adjusted_rand_index, rank_correlation
from phraselens.sources.collection.statistics import word_statistics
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


def test_word_statistics():
    statistics = word_statistics(["", "the", "dog", "cat"], np.array([1, 2, 0, 1, 3, 0, 2, 1, 2, 0]))
    the, dog, cat, unknown = 1, 2, 3, 4
    assert statistics.rarity[the] == statistics.rarity[dog] < statistics.rarity[cat] < statistics.rarity[unknown] == 1
    assert (statistics.next_kinds[the], statistics.previous_kinds[dog], statistics.end_rate[dog]) == (2, 1, 2.2 / 4)
    assert statistics.previous_entropy[the] == pytest.approx(np.log(3))


def test_clip_tells_apart_images_that_only_share_a_label(tmp_path, store):
    class Pixels:
        def embed(self, pictures):
            return [np.asarray(decode(data), float).mean(axis=(0, 1)) for data, _ in pictures]

    shades = ["red", "orange", "deeppink", "tomato", "crimson"]
    captions = [*((f"{shade}-0", "this time") for shade in shades), *((f"red-{n}", "big mac") for n in range(5))]
    phraselens.index(write_collection(tmp_path / "own", captions), "own", store=store)
    paper = Extractor("own", model=ColourLabeler(), clip_model=Pixels(), store=store)
    assert [c.score for c in paper("this time, big mac", top=2).concepts] == [1, 1]
    best, other = paper.with_scorer("clip")("this time, big mac", top=2).concepts
    assert best.text == "big mac" and best.score > 0.99 > other.score


def test_fused_finds_every_concept_whatever_the_company(sample_store):
    extractor = Extractor("sample", scorer="fused", store=sample_store)
    results = extractor.extract(SENTENCES, top=None, explain=True)
    assert {concept.text for concept in results[0].concepts[:2]} == {"tabby cat", "coffee cup"}
    assert [result.concepts[0].text for result in results[1:]] == ["space suit", "launch pad"]
    assert all(results[0].concepts[0].labels)
    assert list(extractor.stream(SENTENCES, top=None, explain=True, chunk_size=1)) == results
    floor = min(result.concepts[0].score for result in results)
    assert extractor("next to the", top=None, min_score=floor).concepts == []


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
    top = lines(run("terms", "-", stdin=run("extract", "-i", sentences, *common).stdout))[0]
    assert (top["term"], top["count"], top["labels"]) == ("tabby cat", 3, ["Egyptian cat"])
