import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phraselens.text import (
    holds_phrase,
    normalise,
    segment,
    segment_with_icu,
    sentence_starts,
    split_sentences,
    stands_alone,
)

ANY_TEXT = st.text(st.characters(codec=None) | st.sampled_from(" '’.ßİﬁ½\u0301\u00ad😀消火栓ｶﾞก़"), max_size=40)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Big Mac's, 3.5 oz!", ["big", "mac", "s", "3.5", "oz"]),
        ("Big Mac’s", ["big", "mac", "s"]),
        ("काला कुत्ता।", ["काला", "कुत्ता"]),
        ("赤い消火栓", ["赤い", "消火栓"]),
        ("แมวกินปลา", ["แมว", "กิน", "ปลา"]),
        ("STRAßE ﬁre hy\u00addrant \u200fＭａｃ", ["strasse", "fire", "hydrant", "mac"]),
        (unicodedata.normalize("NFD", "Crème brûlée"), ["crème", "brûlée"]),
        ("... 😀", []),
    ],
)
def test_words(text, words):
    assert segment(text).words == words


def test_offsets_index_the_unchanged_text_in_code_points():
    words = segment("😀 Straße ﬁre hy\u00addrant cafe\u0301")
    found = [words.text[start:end] for start, end in zip(words.starts, words.ends, strict=True)]
    assert found == ["Straße", "ﬁre", "hy\u00addrant", "cafe\u0301"]


@given(ANY_TEXT)
def test_each_word_comes_from_its_stretch_of_text(text):
    _, words, starts, ends = segment(text)
    assert starts == sorted(starts)
    for word, start, end in zip(words, starts, ends, strict=True):
        assert word in normalise(text[start:end])
        assert word.split() == [word]


@given(st.text(st.characters(codec="ascii") | st.sampled_from("aZ19 .,:;'-"), max_size=12))
def test_the_short_cut_for_ascii_gives_icus_words(text):
    assert segment(text) == segment_with_icu(text)


def test_only_long_segments_of_unspaced_scripts_stand_alone():
    assert [stands_alone(word) for word in ("消火栓", "ปลา", "消火", "hydrant", "कुत्ता")] == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_a_title_holds_a_phrase_word_for_word():
    assert holds_phrase("The BIG-Mac's price", "big mac")
    assert holds_phrase("屋内消火栓設備", "消火栓")
    assert not holds_phrase("big macaroni", "big mac")
    assert not holds_phrase("mac big", "big mac")


def test_sentences_survive_titles_and_wrapping():
    prose = "😀 Mr. Smith has a fire\nhydrant.  It is red.\n\nEnd"
    assert list(split_sentences(prose)) == [(0, "😀 Mr. Smith has a fire\nhydrant."), (33, "It is red."), (45, "End")]


@given(ANY_TEXT)
def test_sentence_offsets(prose):
    for offset, sentence in split_sentences(prose):
        assert prose[offset : offset + len(sentence)] == sentence


@pytest.mark.parametrize(
    ("text", "has_stop"),
    [
        ("hot. Dog", True),
        ("hot . dog", True),
        ('"Hot?" Dog', True),
        ("hot\n\ndog", True),
        ("很热。狗", True),
        ("in 1990. The", True),
        *(
            (text, False)
            for text in ("Mt. Fuji", "St . Louis", "J. K. Rowling", "the U.S. Army", "1. FC Köln", "a hot dog.")
        ),
    ],
)
def test_where_sentences_start(text, has_stop):
    words = segment(text)
    assert sentence_starts(words) == [len(words.words) - 1] * has_stop
