import itertools
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phraselens
from helpers import ColourLabeler, by_paper, sha, write_collection
from phraselens import Extractor, Failure, Hits, Needs, Picture, Scores, Sentence, SpanRules
from services import picture
from test_text import ANY_TEXT


def indexed(tmp_path, store, captions, **options):
    phraselens.index(write_collection(tmp_path / "own", captions), "own", store=store)
    return by_paper("own", model=ColourLabeler(), store=store, **options)


def texts(result):
    return [concept.text for concept in result.concepts]


class Everything:
    """A user's own source, in which every phrase has the same image."""

    def __init__(self, failing=(), empty=()):
        self.failing, self.empty, self.asked = failing, empty, []

    def search(self, phrases, depth):
        self.asked += phrases
        return [
            Failure("down") if p in self.failing else Hits([] if p in self.empty else [sha("red-0")]) for p in phrases
        ]

    def read(self, image):
        return Picture(picture("red-0"))


def test_the_result_line(extractor):
    concept = {"text": "Fire-Hydrant", "start": 13, "end": 25, "score": 1, "labels": ["red"] * 5}
    concept |= {"sources": ["street"] * 5, "x1": 0, "x2": 0, "x3": 0, "penalty": 0}
    fields = extractor("A dog near a Fire-Hydrant's cap.").to_dict()
    assert [span["text"] for span in fields.pop("runners_up")] == ["near a", "A dog", "dog near"]
    assert fields == {
        "id": 1,
        "text": "A dog near a Fire-Hydrant's cap.",
        "status": "ok",
        "concepts": [concept | {"images": [sha(f"red-{n}") for n in range(5)]}],
    }


def test_statuses(extractor):
    results = extractor.extract(["purple rain", "", Sentence("", problem="unreadable"), "x " * 60_000, "the morning"])
    assert [result.status for result in results] == ["none", "none", "error", "error", "ok"]
    assert results[4].concepts[0].score == pytest.approx(0.0238406)


def test_ties_go_to_fewer_words_then_to_the_earlier_span(store):
    result = by_paper(Everything(), model=ColourLabeler(), store=store)("a b c d e", top=None, explain=True)
    assert texts(result) == ["a b", "c d"]
    assert [span.text for span in result.spans][:6] == ["a b", "b c", "c d", "d e", "a b c", "b c d"]


def test_top_and_min_score(extractor):
    sentence = "a dog near a fire hydrant"
    assert texts(extractor(sentence, top=2)) == ["fire hydrant", "near a"]
    assert texts(extractor(sentence, top=None)) == ["fire hydrant", "near a", "a dog"]
    assert texts(extractor(sentence, top=None, min_score=0.5)) == ["fire hydrant"]


def test_only_no_hits_prunes_and_a_failure_keeps_the_best_found(store):
    source = Everything(failing=["a b"], empty=["c d"])
    result = by_paper(source, model=ColourLabeler(), store=store)("a b c d")
    assert source.asked == ["a b", "b c", "c d", "a b c"]
    assert (result.status, texts(result)) == ("incomplete", ["b c"])
    assert "down" in result.reason


def test_pruning_and_company_never_change_an_answer(tmp_path, store):
    chance = random.Random(0)

    def sentence():
        return " ".join(chance.choices([*"abcdefg", "消火栓"], k=chance.randint(1, 9)))

    captions = [(f"{chance.choice(['red', 'green', 'blue', 'white'])}-{n % 20}", sentence()) for n in range(60)]
    pruning, sentences = indexed(tmp_path, store, captions), [Sentence(sentence(), n) for n in range(300)]
    exhaustive = by_paper("own", model=ColourLabeler(), store=store, rules=SpanRules(exhaustive=True))
    results = pruning.extract(sentences, top=None, explain=True)
    assert results == exhaustive.extract(sentences, top=None, explain=True)
    assert results == list(pruning.stream(sentences, top=None, explain=True, chunk_size=1))
    assert sum(result.status == "ok" for result in results) > 200


def test_offsets_hold_for_any_unicode(store):
    extractor = by_paper(Everything(), model=ColourLabeler(), store=store, rules=SpanRules(1, 3))

    @given(st.lists(ANY_TEXT, max_size=4))
    def check(sentences):
        for text, result in zip(sentences, extractor.extract(sentences, top=None, explain=True), strict=True):
            assert all(text[span.start : span.end] == span.text != "" for span in result.spans)
            assert "".join(piece for piece, _ in result.pieces()) == text

    check()


def test_images_rank_by_shortest_caption_then_place(tmp_path, store):
    captions = [("red-0", "a big red bus"), ("red-1", "one red bus"), ("red-2", "two red bus"), ("red-0", "red bus")]
    assert indexed(tmp_path, store, captions)("red bus").concepts[0].images == (
        sha("red-0"),
        sha("red-1"),
        sha("red-2"),
    )


def test_repeats_count_once_and_broken_images_are_replaced(tmp_path, store):
    folder = write_collection(tmp_path / "own", [(f"red-{n}", "red bus") for n in range(10)])
    (folder / "red-1.jpg").write_bytes(picture("red-0"))
    (folder / "red-2.jpg").write_bytes(b"<html>")
    (folder / "red-6.jpg").write_bytes(picture("red-6")[:900])
    phraselens.index(folder, "own", store=store)
    labeler = ColourLabeler()
    for _ in range(2):
        [concept] = by_paper("own", model=labeler, store=store)("red bus").concepts
        assert list(concept.images) == [sha(f"red-{n}") for n in (0, 3, 4, 5, 7)]
    assert len(labeler.seen) == len(set(labeler.seen)) == 7


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_bytes(picture("blue-9"))])
def test_a_missing_or_changed_file_is_a_failure(extractor, street, harm):
    assert extractor("fire hydrant").status == "ok"
    harm(street / "red-2.jpg")
    broken, other = extractor.extract(["fire hydrant", "near a"])
    assert (broken.status, other.status) == ("incomplete", "ok")
    assert "index` again" in broken.reason


def test_a_changed_image_never_keeps_its_label_even_with_size_and_time_restored(extractor, street):
    path = street / "blue-0.jpg"
    path.write_bytes(picture("blue-0").ljust(9000))
    phraselens.index(street, "street", store=extractor.store)
    extractor, before = by_paper("street", model=ColourLabeler(), store=extractor.store), path.stat()
    assert extractor("a lake").concepts[0].labels == ["blue"]
    path.write_bytes(picture("red-7").ljust(9000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert extractor("a lake").concepts[0].labels == ["red"]


def test_scripts_without_spaces_and_with_vowel_signs(tmp_path, store):
    extractor = indexed(tmp_path, store, [("red-0", "消火栓の写真"), ("blue-0", "काला कुत्ता"), ("green-0", "किला कुत्ते")])
    assert texts(extractor("犬と消火栓がある")) == ["消火栓"]
    assert extractor("एक काला कुत्ता है").concepts[0].labels == ["blue"]


def test_spans_respect_tokens(store):
    extractor = by_paper(Everything(), model=ColourLabeler(), store=store)
    [result] = extractor.extract([Sentence.from_tokens(["well-known", "U.S.", "firm"])], explain=True)
    assert {span.text for span in result.spans} == {
        "well-known",
        "U.S. firm",
        "well-known U.S.",
        "well-known U.S. firm",
    }


def test_query_syntax_in_a_sentence_is_only_text(extractor):
    assert texts(extractor('words:"fire* hydrant~2" AND (rank:[0 TO *]')) == ["fire* hydrant"]


def test_an_endless_input_streams(extractor):
    assert [r.id for r in itertools.islice(extractor.stream(itertools.repeat("fire hydrant")), 3)] == [1, 2, 3]


def test_a_long_sentence_works_and_too_many_spans_are_refused(extractor, store):
    assert texts(extractor("a dog near a fire hydrant " * 170)) == ["fire hydrant"]
    refused = by_paper(Everything(), model=ColourLabeler(), store=store)("a " * 1000)
    assert refused.status == "error" and "--max-words" in refused.reason


def test_a_users_own_scorer_and_labeler(street, store):
    class Longest:
        needs = Needs(images=1)

        def score(self, evidence):
            return Scores(evidence.length.double())

    class NoOpinion:
        def label(self, pictures):
            return [None for _ in pictures]

    [concept] = Extractor("street", scorer=Longest(), model=NoOpinion(), store=store)("a dog near a lake").concepts
    assert (concept.text, concept.labels) == ("a dog near a", [None])


def test_a_notebook_shows_text_as_text(extractor):
    assert '&lt;b&gt; <mark title="1.000">fire hydrant</mark>' in extractor.extract(["<b> fire hydrant"])._repr_html_()


@pytest.mark.parametrize("scorer", ["paper", "fused"])
def test_no_span_runs_into_the_next_sentence(store, scorer):
    extractor = Extractor(Everything(), scorer=scorer, model=ColourLabeler(), store=store)
    spans = [span.text for span in extractor("It was hot. Dog saw New! York and Mt. Fuji.", explain=True).spans]
    assert "Mt. Fuji" in spans and not [text for text in spans if "hot. Dog" in text or "!" in text]
