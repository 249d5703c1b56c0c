"""Every thing in a text, and what it is, by default."""

import csv
import io
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phraselens
from helpers import ColourLabeler, lines, python, run
from phraselens import Concept, Extractor, Runtime, Sentence, UsageError
from phraselens.chunks import Chunk
from phraselens.defaults import KINDS
from phraselens.output.reasons import what_decided
from phraselens.pipeline.choose import Choice, choose
from phraselens.proposing.network.blocks import GAP, lay_out, sentence_lengths
from phraselens.proposing.network.hashing import WordHashes
from phraselens.proposing.proposal import Proposal
from phraselens.scoring.registry import Defaults
from test_extract import Everything, texts

THINGS = {
    "The old brake pedal of my Toyota broke last month.": {"brake pedal", "Toyota"},
    "Meine Waschmaschine steht in Berlin.": {"Waschmaschine", "Berlin"},
    "El mecánico cambió el pedal de freno.": {"mecánico", "pedal de freno"},
    "Nous avons dormi à l'hôtel.": {"hôtel"},
    "冷蔵庫が壊れました。": {"冷蔵庫"},
    "서울에서 커피를 마셨어요.": {"서울", "커피"},
    "Кошка спит на диване.": {"Кошка", "диване"},
    "कुत्ता दिल्ली में है।": {"कुत्ता", "दिल्ली"},
    "i met tom hanks at the airport": {"tom hanks", "airport"},
}
MIXED = "Anna fed her dog some cheese in Paris."


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Extractor(store=tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_every_thing_in_any_language(plain, precision):
    results = Extractor(store=plain.store, runtime=Runtime(precision=precision)).extract(THINGS)
    assert {result.text: set(texts(result)) for result in results} == THINGS
    for result in results:
        scores = [concept.score for concept in result.concepts]
        assert scores == sorted(scores, reverse=True) and all(0 < score <= 1 for score in scores)


def test_each_has_a_kind_and_says_whether_it_is_a_name(plain):
    assert {concept.text: (concept.kind, concept.proper) for concept in plain(MIXED).concepts} == {
        "Anna": ("person", True),
        "dog": ("animal", False),
        "cheese": ("food", False),
        "Paris": ("place", True),
    }


def test_kinds_filter_before_top_counts(plain):
    assert set(texts(plain(MIXED, kinds=["food", "animal"]))) == {"dog", "cheese"}
    assert texts(plain(MIXED, kinds="food", top=1)) == ["cheese"]
    nothing = plain(MIXED, kinds="event")
    assert (nothing.status, nothing.concepts) == ("ok", [])
    [result] = lines(run("extract", MIXED, "--kind", "place", "--kind", "person"))
    assert {concept["text"] for concept in result["concepts"]} == {"Anna", "Paris"}


def test_a_rival_of_the_wanted_kind_does_not_replace_the_winner():
    chunk = Chunk([Sentence("dog collar, cat")])
    spans = chunk.spans(np.array([0, 0, 2]), np.array([1, 2, 1]))
    proposal = Proposal(spans, kinds=["animal", "object", "animal"])
    choice = Choice.of(Defaults(top=None, kinds=KINDS), kinds="animal")
    assert choose(spans, [0.6, 0.9, 0.5], proposal, choice).answers == {0: [2]}


@pytest.mark.parametrize(
    ("scores", "winners"),
    [
        ([0.9, 0.5, 0.6, 0.1], ["cat", "brake pedal"]),
        ([0.9, 0.3, 0.6, 0.1], ["brake", "cat"]),
        ([0.9, 0.5, 0.1, 0.7], ["brake", "pedal cat"]),  # the compound loses, so the word is back
    ],
)
def test_a_word_gives_way_to_a_likely_compound(scores, winners):
    chunk = Chunk([Sentence("brake pedal cat")])
    spans = chunk.spans(np.array([0, 0, 2, 1]), np.array([1, 2, 1, 2]))
    defaults = Defaults(min_score_of_several=0.25, share_for_compound=0.4)
    for top in (None, 1):
        [answers] = choose(spans, scores, Proposal(spans), Choice.of(defaults, top)).answers.values()
        assert [chunk.phrases(spans)[span] for span in answers] == winners[:top]


def test_the_page_says_why_a_word_gave_way():
    compound, word = Concept("brake pedal", 0, 11, 0.5), Concept("pedal", 6, 11, 0.9)
    assert "gives way to a likely compound" in what_decided(compound, word)


def test_a_higher_min_score_does_not_turn_none_into_ok():
    chunk = Chunk([Sentence("way out")])
    spans = chunk.spans(np.array([0, 0]), np.array([1, 2]))
    defaults = Defaults(top=None, min_score=0.03, min_score_of_several=0.25, min_score_of_one_word=0.45)
    for min_score in (None, 0.9):
        assert choose(spans, [0.4, 0.1], Proposal(spans), Choice.of(defaults, min_score=min_score)).answers == {}
    assert choose(spans, [0.5, 0.1], Proposal(spans), Choice.of(defaults, min_score=0.9)).answers == {0: []}


def test_a_sentence_longer_than_a_block_depends_on_no_other(plain):
    long = " ".join(["dog", "food"] * 520)
    one, other = (plain.extract([long, after], explain=True, min_score=0)[0] for after in ("cat", "Berlin"))
    assert one == other and len(one.concepts) > 100


def test_a_kind_that_cannot_be_given_is_refused(plain, extractor):
    with pytest.raises(UsageError, match="organisation"):
        plain(MIXED, kinds="organization")
    with pytest.raises(UsageError, match="Only the default scorer"):
        extractor("a fire hydrant", kinds="object")


def test_every_format_has_the_kinds(plain, tmp_path):
    for name in ("a.jsonl", "a.parquet", "a.csv", "a.table"):
        phraselens.extract([MIXED], plain).save(tmp_path / name)
    wanted = [(concept.text, concept.proper, concept.kind) for concept in plain(MIXED).concepts]
    for name in ("a.jsonl", "a.parquet"):
        [result] = phraselens.read_results(tmp_path / name)
        assert [(concept.text, concept.proper, concept.kind) for concept in result.concepts] == wanted
    rows = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text()))
    assert [(row["concept"], row["proper"] == "True", row["kind"]) for row in rows] == wanted
    assert "cheese food False" in " ".join((tmp_path / "a.table").read_text().split())
    assert "<sub>food</sub>" in plain(MIXED)._repr_html_()


def test_a_long_table_keeps_its_columns_in_order(plain, tmp_path):
    phraselens.extract([MIXED] * 30, plain).save(tmp_path / "a.table")
    headings = [line.split() for line in (tmp_path / "a.table").read_text().splitlines() if "concept" in line]
    assert headings == [["id", "text", "concept", "kind", "proper", "score"]] * 3


def test_a_particle_is_left_out_everywhere(plain, tmp_path, caplog):
    sentence = "서울에서 왔어요."
    assert run("extract", sentence, "--format", "conll").stdout.split()[:4] == ["서울", "B-CONCEPT", "에서", "O"]
    decomposed = unicodedata.normalize("NFD", sentence)
    assert texts(plain(decomposed)) == [unicodedata.normalize("NFD", "서울")]
    source = Everything()
    Extractor(source, model=ColourLabeler(), store=plain.store)(sentence)
    assert "서울" in source.asked and "서울에서" not in source.asked
    (gold := tmp_path / "gold.jsonl").write_text(f'{{"text": "{sentence}", "gold": [[0, 2]]}}')
    [measured] = phraselens.evaluate(phraselens.read_gold(gold), plain, baselines=False)
    assert measured.figures["f1"].value == 1 and not caplog.messages


def test_the_users_tokens_are_never_cut(plain):
    [result] = plain.extract([Sentence.from_tokens(["서울에서", "왔어요", "."])])
    assert texts(result) == ["서울에서"]


def test_types_that_do_not_match_the_gold_are_refused(tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text('{"text": "a b", "gold": [[2, 3], [0, 1]], "types": ["B", null]}')
    assert phraselens.read_gold(gold)[0].to_dict()["types"] == [None, "B"]
    gold.write_text('{"text": "a b", "gold": [[0, 1]], "types": []}')
    with pytest.raises(UsageError, match=r"line 1.*types"):
        phraselens.read_gold(gold)


def test_a_forked_process_reads_on():
    code = """if True:
        import multiprocessing, signal, phraselens
        signal.alarm(100)
        extractor = phraselens.Extractor()
        def first(text):
            return extractor(text).concepts[0].text
        print(first("I see a dog."))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(first, ["I see a cat."]))"""
    assert python(code).split() == ["dog", "cat"]


@given(st.lists(st.integers(1, 20), min_size=1, max_size=12))
def test_blocks_hold_every_word_once_with_a_gap_after_each_sentence(lengths):
    words_left = np.concatenate([np.arange(length, 0, -1) for length in lengths])
    blocks = lay_out(sentence_lengths(words_left, longest=7), rows=8)
    rows = blocks.ravel()
    assert rows[rows != GAP].tolist() == list(range(sum(lengths)))
    assert (blocks[:, -1] == GAP).all()
    for last_word in np.flatnonzero(words_left == 1):
        assert rows[np.flatnonzero(rows == last_word)[0] + 1] == GAP


@given(st.text("abé語😀", min_size=1, max_size=20), st.integers(1, 20))
def test_a_part_of_a_word_has_the_hash_of_that_word(word, length):
    hashes = WordHashes([word])
    parts = WordHashes([word[:length], word[-length:]]).whole.tolist()
    assert [*hashes.beginnings(length).tolist(), *hashes.endings(length).tolist()] == parts
