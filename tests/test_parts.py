"""What sources, labelers, embedders and scorers may rely on, and what is asked of them."""

import json

import numpy as np
import pytest
import torch

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, PngOnly, by_paper, run, sha, write_collection
from phraselens import Extractor, Failure, Hits, Label, Needs, Picture, Runtime, Scores, UsageError
from services import picture


def part(**members):
    return type("Mine", (), {name: staticmethod(x) if callable(x) else x for name, x in members.items()})()


def always(outcome, **members):
    return part(label=lambda pictures: [outcome for _ in pictures], **members)


def test_files_with_equal_bytes_keep_their_own_watson_replies(tmp_path, store):
    folder = write_collection(tmp_path / "own", [("red-0", "fire hydrant"), ("red-1", "post box")])
    (folder / "red-1.jpg").write_bytes(picture("red-0"))
    phraselens.index(folder, "own", store=store)
    replies = [{"image": f"red-{n}.jpg", "scores": [{"name": name, "score": 1}]} for n, name in enumerate("ab")]
    (tmp_path / "replies.json").write_text(json.dumps({"images": replies}))
    for sentences in (["fire hydrant", "post box"], ["post box", "fire hydrant"]):
        results = by_paper("own", model=f"watson:{tmp_path / 'replies.json'}", store=store).extract(sentences)
        assert {r.text: r.concepts[0].labels for r in results} == {"fire hydrant": ["a"], "post box": ["b"]}


def test_a_labelers_refusal_binds_only_itself(street, store):
    path = street / "red-0.jpg"
    assert next(phraselens.label(path, model=PngOnly(), store=store)).error == "not a PNG"
    assert next(phraselens.label(path, model=SMALL_MODEL, store=store)).label
    assert next(phraselens.label(path, model=ColourLabeler(), store=store)).label.name == "red"
    assert next(phraselens.label(path, model=always(None, key=PngOnly.key), store=store)).error == "not a PNG"


def test_a_labeler_may_read_what_the_decoder_cannot(tmp_path, store):
    (path := tmp_path / "logo.svg").write_text("<svg/>")
    assert next(phraselens.label(path, model=SMALL_MODEL, store=store)).error
    assert next(phraselens.label(path, model=always(Label("logo"), key="k"), store=store)).label.name == "logo"


def test_a_labelers_failure_is_not_remembered(street, store):
    outcomes = [Label("red"), Failure("busy")]
    extractor = by_paper("street", model=part(label=lambda pictures: [outcomes.pop() for _ in pictures]), store=store)
    assert [extractor("a lake").status for _ in range(2)] == ["incomplete", "ok"]


@pytest.mark.parametrize(("name", "penalty"), [("laptop", 5), ("map", 5), ("pug", 0)])
def test_extract_and_score_agree_on_a_users_labels(street, store, name, penalty):
    [span] = by_paper("street", model=always(Label(name)), store=store)("fire hydrant", explain=True).spans
    assert phraselens.score([span.labels]) == [{"score": span.score, **span.parts}]
    assert span.parts["penalty"] == penalty


def test_tied_classes_survive_the_store_and_a_pack(street, store, tmp_path):
    def any_tied(store):
        labelers = {"first": always(Label("pink", tied=("red",)), key="k"), "second": ColourLabeler()}
        row = phraselens.compare_labelers([street], labelers, store=store).rows[1]
        return row["any_tied"].value, row["images_a_second"] is not None

    assert [any_tied(store), any_tied(store)] == [(0.625, True), (0.625, False)]
    phraselens.pack(tmp_path / "a.pack", "street", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    assert any_tied(tmp_path / "far") == (0.625, False)


def test_seven_and_eight_bit_models_have_their_own_keys(store, monkeypatch):
    keys = set()
    for vnni in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda vnni=vnni: {"avx2": True, "avx_vnni": vnni})
        labeler = phraselens.open_labeler(SMALL_MODEL, store, runtime=Runtime("cpu", "int8"))
        assert labeler.reusable_keys == [labeler.key]
        keys.add(labeler.key)
    assert len(keys) == 2


def test_a_collection_reads_by_hash_without_a_search(street, store, tmp_path):
    def check(store):
        source = phraselens.open_source("street", store)
        assert source.read(sha("blue-0")).data == picture("blue-0")
        assert all(isinstance(source.read(image), Failure) for image in (sha("blue-9"), "../x"))

    check(store)  # no file has been hashed yet
    check(store)
    phraselens.pack(tmp_path / "a.pack", "street", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    check(tmp_path / "far")


def source(answer=None, read=None):
    answer, read = answer or Hits([sha("red-0")]), read or Picture(picture("red-0"))
    return part(search=lambda phrases, depth: [answer for _ in phrases], read=lambda image: read)


@pytest.mark.parametrize(
    ("role", "given", "lack"),
    [
        ("source", part(search=lambda phrases, depth: []), r"read\(image\)"),
        ("source", part(search=lambda phrases: [], read=id), r"search\(phrases, depth\)"),
        ("source", part(search=lambda phrases, depth: None, read=id), "list or a generator"),
        ("source", part(search=lambda phrases, depth: [], read=id), "not `Hits`"),
        ("source", source(answer=[sha("red-0")]), "not `Hits`"),
        ("source", source(answer=Hits(["red-0.jpg"])), "SHA-256"),
        ("source", source(read=b"bytes"), "not a `Picture`"),
        ("model", part(), r"label\(pictures\)"),
        ("model", always("dog"), "`Label`"),
        ("model", always(None, key=["a"]), "`key`"),
        ("model", part(label=lambda pictures: []), "fewer results"),
        ("clip_model", part(), r"embed\(pictures\)"),
        ("clip_model", part(embed=lambda pictures: [np.ones((2, 2)) for _ in pictures]), "flat vector"),
        ("scorer", part(score=id), "`needs`"),
        ("scorer", part(needs=Needs()), r"score\(evidence\)"),
        ("scorer", part(needs=Needs(), score=lambda evidence: evidence.length), "`Scores`"),
        ("scorer", part(needs=Needs(), score=lambda evidence: Scores([1.0])), "`Scores` of tensors"),
        ("scorer", part(needs=Needs(), score=lambda evidence: Scores(evidence.length / 0)), "finite"),
    ],
)
def test_a_part_of_the_wrong_shape_is_named(store, role, given, lack):
    parts = {"source": source(), "model": ColourLabeler(), "scorer": "clip" if role == "clip_model" else "paper"}
    with pytest.raises(UsageError, match=f"Mine .*{lack}"):
        Extractor(**parts | {role: given}, store=store)("red bus")


def test_a_class_is_not_taken_for_its_instance(store):
    with pytest.raises(UsageError, match="ColourLabeler is a class"):
        by_paper(source(), model=ColourLabeler, store=store)


def test_the_functions_write_shards_that_the_command_merges(extractor, store, tmp_path):
    sentences, outputs = ["a fire hydrant", "nothing", "near a lake"], [tmp_path / f"{n}.jsonl" for n in range(2)]
    embedder = part(key="ones", embed=lambda pictures: [np.ones(4) for _ in pictures])
    for job in (
        lambda shard: phraselens.extract(sentences, extractor, shard=shard),
        lambda shard: phraselens.label(
            source="street", model=ColourLabeler(), embed=True, clip_model=embedder, shard=shard, store=store
        ),
    ):
        for number, output in enumerate(outputs):
            job(f"{number}/2").save(output)
        job(None).save(tmp_path / "whole.jsonl")
        assert run("merge", *outputs).stdout == (tmp_path / "whole.jsonl").read_text()
    assert store.count("embeddings") == 8


def test_what_is_not_finite_is_neither_stored_nor_reused(street, store):
    def label(labeler):
        return next(phraselens.label(street / "red-0.jpg", model=labeler, store=store))

    assert "not finite" in label(always(Label("tench", None, np.nan), key="k")).error and not store.count("labels")
    store.add_rows("labels", [("k", bytes.fromhex(sha("red-0")), "tench", None, np.nan, None, None)])
    assert label(always(Label("red"), key="k")).label.name == label(always(None, key="k")).label.name == "red"
