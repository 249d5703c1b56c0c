"""Stores and packs that a released version wrote open whole. `released/make.py` writes the fixtures."""

import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler
from phraselens import Extractor, Store, WebOptions

TABLES = ("labels", "embeddings", "undecodable", "digests", "searches", "downloads", "collections")
CONCEPT_FIELDS = ("text", "start", "end", "score", "labels", "images")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("released/*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(folder := tmp_path / "released", filter="data")
    [about] = folder.glob("store/collections/street@*/about.json")
    moved = {"path": str(folder / "street"), "folder": str(folder / "street"), "tables": []}
    about.write_text(json.dumps(json.loads(about.read_text()) | moved))
    return folder


def assert_answers_as_before(released, store):
    before = json.loads((released / "answers.json").read_text())
    for title, expected in before["answers"].items():
        source, kind = title.split()
        model = SMALL_MODEL if kind == "network" else ColourLabeler()
        web = WebOptions(before["endpoint"])
        extractor = Extractor(source, scorer="clip", model=model, store=store, web=web)
        extractor.source.offline = True
        results = extractor.extract([result["text"] for result in expected], explain=True)
        assert [approximate(result.to_dict()) for result in results] == [*map(approximate, expected)]
        # A user's labeler now judges for itself the one image that does not decode.
        assert extractor.embeddings.computed == 0 and extractor.labels.computed <= (kind == "own")


def approximate(result):
    """Without the fields that later versions added."""
    result["concepts"] = [{name: own[name] for name in CONCEPT_FIELDS} for own in result["concepts"]]
    return json.loads(
        json.dumps(result),
        parse_float=lambda text: round(float(text), 4),
        object_hook=lambda fields: {name: value for name, value in fields.items() if name not in ("sources", "noisy")},
    )


def test_a_store_is_migrated_with_every_row(released):
    old = sqlite3.connect(released / "store/store.sqlite")
    rows = {table: old.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}
    old.close()
    with Store(released / "store") as store:
        for table, before in rows.items():
            assert [row[: len(before[0])] for row in store.rows(table)] == before != []
        assert_answers_as_before(released, store)
        assert not list(phraselens.verify(store))


def test_a_base_store_is_read_as_it_is(released, tmp_path):
    before = (released / "store/store.sqlite").read_bytes()
    assert_answers_as_before(released, Store(tmp_path / "own", base=released / "store"))
    assert (released / "store/store.sqlite").read_bytes() == before


def test_a_store_merges(released, store):
    phraselens.merge([], from_stores=[released / "store"], store=store)
    assert_answers_as_before(released, store)


def test_packs_unpack(released, store):
    for name in ("street", "commons"):
        phraselens.unpack(released / f"{name}.pack", store=store)
    assert_answers_as_before(released, store)


def test_another_labelers_refusal_no_longer_stops_a_network(released):
    [image] = phraselens.label(released / "album", model=SMALL_MODEL, store=released / "store")
    assert image.label and not image.error
