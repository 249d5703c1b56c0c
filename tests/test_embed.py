"""The labelling engine as a tool of its own: embeddings, the best classes, and Parquet."""

import csv
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import phraselens
from helpers import SMALL_MODEL, run
from phraselens import UsageError
from phraselens.sources import files
from phraselens_models.images import decoding


@pytest.fixture
def folder(photos, tmp_path):
    (own := tmp_path / "photos").mkdir()
    for path in sorted(photos.iterdir())[::4]:
        shutil.copy(path, own)
    for name in ("a-broken.jpg", "z-broken.jpg"):
        (own / name).write_bytes(name.encode())
    return own


def test_an_unreadable_image_keeps_its_row_and_shards_merge(folder, tmp_path, store):
    assert "a-broken.jpg" in run("embed", folder, "-o", tmp_path / "all.npy", status=3).stderr
    matrix, paths = np.load(tmp_path / "all.npy"), (tmp_path / "all.paths.txt").read_text().splitlines()
    assert paths == sorted(map(str, folder.iterdir())) and matrix.dtype == np.float32
    assert np.linalg.norm(matrix, axis=1).round(2).tolist() == [0, 1, 1, 1, 0]
    phraselens.embed(folder, store=store).save(tmp_path / "all.parquet")
    table = pq.read_table(tmp_path / "all.parquet").to_pydict()
    assert list(table) == ["path", "sha256", "embedding"] and table["embedding"] == [None, *matrix[1:4].tolist(), None]
    parts = [tmp_path / name for name in ("0.npy", "1.parquet", "2.npy")]
    for number, part in enumerate(parts):
        phraselens.embed(folder, shard=f"{number}/3", store=store).save(part)
    for name in ("merged.npy", "merged.parquet"):
        run("merge", *parts, "-o", tmp_path / name, status=3)
    assert (tmp_path / "merged.npy").read_bytes() == (tmp_path / "all.npy").read_bytes()
    assert pq.read_table(tmp_path / "merged.parquet").to_pydict() == table


def test_embeddings_need_a_file_and_replace_no_data_set(folder, tmp_path, store):
    pq.write_table(pa.table({"text": ["mine"]}), theirs := tmp_path / "train.parquet")
    for path, message in ((None, "FILE.npy"), (tmp_path / "a.csv", "FILE.npy"), (theirs, "did not write")):
        with pytest.raises(UsageError, match=message):
            phraselens.embed(folder, store=store).save(path)
    assert pq.read_table(theirs).to_pydict() == {"text": ["mine"]}


def test_the_best_classes(folder, tmp_path, store):
    def job(top):
        return phraselens.label(folder, model=SMALL_MODEL, top=top, store=store)

    best = [image.label for image in job(1)]
    ranked = [image.top for image in job(4)]
    assert [top[0] if top else None for top in ranked] == best and [*map(len, ranked)] == [0, 4, 4, 4, 0]
    assert all(a.confidence >= b.confidence and a.id != b.id for a, b in zip(ranked[1], ranked[1][1:], strict=False))
    names = [label.name for label in ranked[1][:3]]
    for form in ("jsonl", "csv", "watson", "parquet"):
        (stored := job(3)).save(tmp_path / form, form)
        assert not stored.inferences[0].computed
    assert [x["label"] for x in json.loads((tmp_path / "jsonl").read_text().splitlines()[1])["top"]] == names
    assert [x["label"] for x in pq.read_table(tmp_path / "parquet").to_pylist()[1]["top"]] == names
    assert [*csv.DictReader((tmp_path / "csv").read_text().splitlines())][1]["label_3"] == names[2]
    reply = json.loads((tmp_path / "watson").read_text())["images"][1]
    assert [x["class"] for x in reply["classifiers"][0]["classes"]] == names


def test_labels_and_embeddings_come_from_one_read_and_one_decoding(folder, tmp_path, store, monkeypatch):
    apart = tmp_path / "apart"
    expected = [*phraselens.label(folder, model=SMALL_MODEL, store=apart)], [*phraselens.embed(folder, store=apart)]
    calls = []
    for module, name in ((files, "read"), (decoding, "decode")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, name=name, real=real: calls.append(name) or real(*given))
    assert [*phraselens.label(folder, model=SMALL_MODEL, embed=True, store=store)] == expected[0]
    assert all(
        map(
            np.array_equal,
            *([x.embedding for x in own] for own in (phraselens.embed(folder, store=store), expected[1])),
        )
    )
    assert (calls.count("read"), calls.count("decode")) == (5, 5)


def test_results_as_parquet_read_back(extractor, tmp_path):
    texts = [phraselens.Sentence(text, f"s{number}") for number, text in enumerate(["a fire hydrant", "nothing"])]
    phraselens.extract(texts, extractor, explain=True).save(path := tmp_path / "results.parquet")
    expected = [result.to_dict() for result in extractor.extract(texts, explain=True)]
    assert [result.to_dict() for result in phraselens.read_results(path)] == expected
