import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phraselens
from phraselens_models.catalog import tables


def scalar_score(labels, images, weights):
    """The equations as the method's page states them."""
    counts, found = Counter(labels), len(labels)
    if not found:
        return 0
    x1, x2 = found - images, 1 - len(counts)
    x3 = sum(count / found * math.log(count / found) for count in counts.values())
    exponent = sum(weight * x for weight, x in zip(weights, (x1, x2, x3), strict=True))
    return 2 / (1 + math.exp(-exponent)) * 10 ** -(counts["map"] + counts["lines"])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("aaaaa", 1),
        ("aaaab", 0.851),
        ("aaabb", 0.817),
        ("aaaa", 0.755),
        ("aaabc", 0.718),
        ([*"aaaa", "map"], 0.0851),
        ("", 0),
    ],
)
def test_the_table_of_scores(labels, expected):
    assert phraselens.score([list(labels)])[0]["score"] == pytest.approx(expected, rel=1e-3)


@given(st.data(), st.integers(1, 20), st.tuples(*[st.floats(0, 2)] * 3))
def test_the_batched_score_is_the_scalar_one(data, images, weights):
    lists = data.draw(st.lists(st.lists(st.sampled_from([*"abcde", "map", "lines"]), max_size=images), max_size=20))
    scores = [row["score"] for row in phraselens.score(lists, images=images, weights=weights)]
    assert scores == pytest.approx([scalar_score(labels, images, weights) for labels in lists], rel=1e-5, abs=0)


@given(st.permutations("aaabbbbcdd"), st.permutations("abcd"))
def test_equal_counts_score_equally(order, names):
    renamed = [names["abcd".index(label)] for label in order]
    first, second = phraselens.score([list("aaabbbbcdd"), renamed], images=10)
    assert first == second


def test_a_missing_label_lowers_m():
    assert phraselens.score([[*"aaaa", None]]) == phraselens.score([list("aaaa")])


def test_noisy_labels_are_found_by_class_and_not_by_synonym():
    lists = [["web site"], ["comic book"], ["print media"], ["sports car"], ["Komodo dragon"]]
    assert [row["penalty"] for row in phraselens.score(lists)] == [1, 1, 1, 0, 0]
    assert [row["penalty"] for row in phraselens.score(lists, noisy_labels=["n04285008"])] == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("size", [1000, 11221, 11821, 21841, 21842, 21843])
def test_label_tables_agree_with_timm_and_have_unique_names(size):
    from timm.data import ImageNetInfo, infer_imagenet_subset

    classes = tables.imagenet_classes(tables.imagenet_ids(size))
    assert [label.id for label in classes] == ImageNetInfo(infer_imagenet_subset({"num_classes": size})).label_names()
    assert len({label.name for label in classes}) == len({label.id for label in classes})


def test_every_noisy_class_exists():
    assert {synset for ids in tables.NOISY_CLASSES.values() for synset in ids} <= set(tables.imagenet_ids(21843))
