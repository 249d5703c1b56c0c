"""Shards belong together when their files have the same content, wherever those files lie."""

import json
import shutil
from dataclasses import dataclass, replace

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, by_paper
from phraselens import Extractor, PaperScorer, TermTagger, UsageError
from phraselens.scoring.weights import shipped_weights
from services import picture


def write_scorer(path, version):
    replace(shipped_weights(), pictures={} if version else shipped_weights().pictures).save(path)


def write_terms(path, version):
    path.write_text(["fire hydrant\n", "lake\n"][version])


def write_vocabulary(path, version):
    path.write_text(["red\nblue\n", "red\ngreen\n"][version])


def write_replies(path, version):
    path.write_text(json.dumps({"images": [{"image": "red-0.jpg", "scores": [{"name": "ab"[version], "score": 1}]}]}))


def write_model(path, version):
    path.mkdir(exist_ok=True)
    for file in phraselens.open_labeler(SMALL_MODEL).files:
        shutil.copyfile(file, path / file.name)
    config = json.loads((path / "config.json").read_text())
    config["pretrained_cfg"]["mean"][0] += version / 10
    (path / "config.json").write_text(json.dumps(config))


def extracting(make_finder):
    return lambda path, shard: phraselens.extract(["a fire hydrant", "near a lake"], make_finder(path), shard=shard)


@pytest.mark.parametrize(
    ("write", "job"),
    [
        (write_scorer, extracting(lambda path: Extractor(scorer=str(path)))),
        (write_terms, extracting(TermTagger)),
        (write_vocabulary, extracting(lambda path: by_paper("street", model=f"clip:{path}"))),
        (write_replies, extracting(lambda path: by_paper("street", model=f"watson:{path}"))),
        (write_model, lambda path, shard: phraselens.label(source="street", model=str(path), shard=shard)),
    ],
    ids=["scorer", "terms", "vocabulary", "replies", "model"],
)
def test_a_file_counts_by_its_content(street, tmp_path, write, job):
    first, moved, changed = (tmp_path / f"{name}.jsonl" for name in ("first", "moved", "changed"))
    write(path := tmp_path / "file", 0)
    job(path, "0/2").save(first)

    write(elsewhere := tmp_path / "elsewhere", 0)
    job(elsewhere, "1/2").save(moved)
    assert len(list(phraselens.merge([first, moved]))) >= 2

    write(path, 1)
    job(path, "1/2").save(changed)
    with pytest.raises(UsageError, match="different jobs"):
        phraselens.merge([first, changed])


def test_a_collection_with_other_images_under_the_same_captions_is_another_job(street, tmp_path):
    job = extracting(lambda _: by_paper("street", model=ColourLabeler()))
    job(None, "0/2").save(first := tmp_path / "0.jsonl")
    (street / "red-0.jpg").write_bytes(picture("blue-9", 300))
    phraselens.index(street, "street")
    job(None, "1/2").save(second := tmp_path / "1.jsonl")
    with pytest.raises(UsageError, match="different jobs"):
        phraselens.merge([first, second])


def test_a_labeler_of_your_own_counts_by_its_key(street, tmp_path):
    labeler = ColourLabeler()
    phraselens.label(street, model=labeler, shard="0/2").save(first := tmp_path / "0.jsonl")
    labeler.key = "colours-2"
    phraselens.label(street, model=labeler, shard="1/2").save(second := tmp_path / "1.jsonl")
    with pytest.raises(UsageError, match="different jobs"):
        phraselens.merge([first, second])


def test_a_scorer_counts_by_its_settings(extractor, tmp_path):
    @dataclass(frozen=True)
    class Mine(PaperScorer):
        bonus: int = 0

    def shard(scorer, spec):
        phraselens.extract(["a dog"], extractor.with_scorer(scorer), shard=spec).save(path := tmp_path / spec[0])
        return path

    first = shard(Mine(weights=[1, 1, 1]), "0/2")
    assert len(list(phraselens.merge([first, shard(Mine(weights=(1.0, 1.0, 1.0)), "1/2")]))) == 1
    with pytest.raises(UsageError, match="different jobs"):
        phraselens.merge([first, shard(Mine(weights=[1, 1, 1], bonus=1), "1/2")])
