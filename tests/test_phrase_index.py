"""The phrase index gives what reading every caption gives."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phraselens.contracts import Location
from phraselens.sources.collection import phrase_tree
from phraselens.sources.collection.phrase_index import PhraseIndex
from phraselens.sources.collection.writing import write_index
from phraselens.text import segment, spaced_words, with_stops


def by_reading(captions, phrase, depth):
    numbers = {image: number for number, image in enumerate(dict.fromkeys(image for image, _ in captions))}
    holding = [(image, text) for image, text in captions if f" {phrase} " in f" {text} "]
    ranked = sorted(holding, key=lambda caption: len(caption[1].replace(".", "").split()))
    return [*dict.fromkeys(numbers[image] for image, _ in ranked)][:depth], len(holding)


@pytest.mark.parametrize(("seed", "block"), [(0, 1 << 18), (1, 700), (2, 5000)])
def test_ranks_and_counts_are_exact(tmp_path, monkeypatch, seed, block):
    monkeypatch.setattr(phrase_tree, "_BLOCK", block)
    chance, boilerplate = random.Random(seed), " ".join("ab" * 12)

    def words(count):
        return " ".join(chance.choices("abcdefg.", [40, 20, 10, 5, 2, 1, 0.1, 2], k=count))

    texts = [f"a {words(chance.randrange(12))}".strip() for _ in range(2000)]
    texts += [f"{boilerplate} {words(2)}" for _ in range(300)]
    chance.shuffle(texts)
    captions = [(Location(f"{chance.randrange(900)}.jpg"), text) for text in texts]
    captions += [(Location("one.jpg"), "x y")] * 300 + [(Location("two.jpg"), "x y z")]
    write_index(tmp_path, captions, {})
    phrases = {words(chance.randint(1, 7)) for _ in range(300)} | {"x y", "y z", "z a", "unknown", "a unknown", ""}
    phrases = sorted(phrases | {boilerplate[:end] + tail for end in range(1, 48, 2) for tail in ("", " c")})
    index = PhraseIndex(tmp_path)
    for depth in (5, 100):
        expected = [by_reading(captions, phrase, depth) for phrase in phrases]
        assert [(list(images), matches) for images, matches, _ in index.rank(phrases, depth)] == expected
    assert index.count(phrases) == [matches for _, matches in expected]


@given(st.text(string.printable + "é", max_size=12) | st.text("aB1 .,:;!?'\"\n-", max_size=12))
def test_the_quick_words_are_the_usual_ones(text):
    assert spaced_words(text).split() == with_stops(segment(text))
