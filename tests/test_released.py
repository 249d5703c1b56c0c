"""What a released version stored opens whole. `released/make.py` writes the fixtures."""

import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler
from phraselens import Extractor, Runtime, Store, WebOptions

TABLES = ("labels", "embeddings", "undecodable", "digests", "searches", "downloads", "collections")
CONCEPT_FIELDS = ("text", "start", "end", "score", "labels", "images")
FIXTURES = Path(__file__).parent / "released"


def opened(name, tmp_path):
    """A fixture's folder. Its indexes are pointed at the place where its collections now lie."""
    with tarfile.open(FIXTURES / name) as archive:
        archive.extractall(folder := tmp_path / "released", filter="data")
    [about] = folder.glob("store/collections/street@*/about.json")
    written_in = Path(json.loads(about.read_text())["path"]).parent
    for record in folder.glob("store/collections/*/*.json"):
        record.write_text(record.read_text().replace(str(written_in), str(folder)))
    return folder


def recorded(released):
    return json.loads((released / "answers.json").read_text())


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("*.tar.xz")))
def released(request, tmp_path):
    return opened(request.param, tmp_path)


@pytest.fixture
def format_3(tmp_path):
    return opened("format-3.tar.xz", tmp_path)


def assert_answers_as_before(released, store):
    before = recorded(released)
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


def test_a_pack_of_several_sources_unpacks(format_3, store):
    phraselens.unpack(format_3 / "several.pack", store=store)
    kinds = {name: about["kind"] for name, about in phraselens.info(store)["collections"].items()}
    assert kinds == {"corpus": "corpus", "loose": "content"}
    assert phraselens.open_source("corpus", store).count(["fire hydrant"]) == [2]
    job = phraselens.label(source="loose", model=SMALL_MODEL, top=3, store=store)
    assert [[label.name for label in image.top] for image in job] == recorded(format_3)["best_classes"]
    assert job.inferences[0].computed == 0


def with_tolerance(span):
    """Processors differ in the last digits."""
    return {key: pytest.approx(x, rel=1e-3, abs=1e-5) if isinstance(x, float) else x for key, x in span.items()}


@pytest.mark.parametrize("name", ["clip.safetensors", "multilingual.safetensors"])
def test_a_scorer_file_keeps_its_answers(format_3, name):
    settings = {"model": ColourLabeler(), "store": format_3 / "store", "runtime": Runtime("cpu", "fp32")}
    for run in recorded(format_3)["scorers"][name]:
        extractor = Extractor(run["sources"], scorer=str(format_3 / name), **settings)
        for before in run["results"]:
            now = extractor(before["text"], top=None, explain=True).to_dict()
            assert now["status"] == before["status"]
            for field in ("concepts", "spans"):
                for span, span_before in zip(now[field], before[field], strict=True):
                    assert {key: span[key] for key in span_before} == with_tolerance(span_before)


def test_a_file_of_marks_is_read(format_3):
    marks = phraselens.read_gold(format_3 / "marks.jsonl")
    assert [(item.spans, item.wrong, list(item.added)) for item in marks] == [
        ([(2, 14)], [], []),
        ([], [(0, 6)], []),
        ([(5, 19)], [(7, 19)], [(5, 19)]),
    ]
    counts = phraselens.judge_marks(marks)
    assert (counts["right"], counts["wrong"]) == (1, 2)
