import hashlib
import json
import shutil
import zipfile

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, by_paper, lines, python, run, sha, write_collection
from phraselens import Extractor, Store, UsageError, WebOptions, open_source

NO_MODELS = {"models": [], "clip_models": []}
WITHOUT_SOCKETS = """if True:
    import os, sys
    forbidden = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
    sys.addaudithook(lambda event, _: event in forbidden and os._exit(9))
    from phraselens.cli import main
    main()"""


def contents(store):
    files = sorted(str(path) for path in store.path.rglob("*") if not path.name.startswith("store.sqlite"))
    return files, [store.database.rows(f"SELECT * FROM {table}") for table in ("labels", "searches", "collections")]


@pytest.fixture
def packed(extractor, tmp_path):
    extractor("a fire hydrant")
    phraselens.pack(tmp_path / "a.pack", "street", store=extractor.store, **NO_MODELS)
    return tmp_path / "a.pack"


def test_across_the_gap(service, tmp_path):
    service.catalogue |= {
        "big mac": ["red-0", "red-1", "blue-0"],
        "a big": ["blue-1"],
    }
    web, pack, far = ["--source", "bing", "--endpoint", service.url, "--rate", 0], tmp_path / "a.pack", tmp_path / "far"
    run("fetch", "A Big Mac", *web, "--scorer", "paper", "--scorer", "fused")
    [listed] = lines(run("pack", pack, "--source", "bing"))
    assert (listed["images"], listed["labels"], len(listed["models"])) == (4, 0, 2)
    extract = ["extract", "A Big Mac", *web, "--explain", "--scorer"]
    connected = [run(*extract, scorer).stdout for scorer in ("paper", "fused")]
    bare = {"PHRASELENS_STORE": str(far), "HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path / "empty")}
    run("unpack", pack, env=bare)
    assert [
        python(WITHOUT_SOCKETS, *extract, scorer, "--offline", env=bare) for scorer in ("paper", "fused")
    ] == connected
    [never] = lines(run("extract", "ice cream", *web, "--offline", env=bare, status=3))
    assert never["status"] == "incomplete" and "fetch" in never["reason"]
    pack.unlink()
    shutil.rmtree(far)


def test_offline_without_weights_is_a_clear_error(street, tmp_path):
    empty = {"HF_HUB_CACHE": tmp_path / "empty"}
    assert "unpack" in run("extract", "fire hydrant", "--source", "street", "--offline", env=empty, status=1).stderr


def test_a_collection_travels_with_its_labels(extractor, packed, street, tmp_path):
    expected, labeler = extractor("a fire hydrant", explain=True), ColourLabeler()
    phraselens.unpack(packed, store=extractor.store)
    shutil.rmtree(street)
    for _ in range(2):
        assert phraselens.unpack(packed, store=tmp_path / "far").labels == 5
    assert by_paper("street", model=labeler, store=tmp_path / "far")("a fire hydrant", explain=True) == expected
    assert not labeler.seen and not list(phraselens.verify(tmp_path / "far"))


def test_fused_scores_are_the_same_after_a_pack(sample_store, tmp_path):
    phraselens.pack(tmp_path / "a.pack", "sample", models=[SMALL_MODEL], clip_models=[], store=sample_store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    here, there = (Extractor("sample", scorer="fused", store=store) for store in (sample_store, tmp_path / "far"))
    assert here("my tabby cat", explain=True) == there("my tabby cat", explain=True)
    assert there.embeddings.computed == 0


def test_the_newer_search_wins(service, tmp_path):
    def search(store, **options):
        return open_source("commons", store, web=WebOptions(service.url, **options)).search(["big mac"], 5)[0].images

    for name in ("red-0", "red-1"):
        service.catalogue["big mac"] = [name]
        search(tmp_path / name)
        phraselens.pack(tmp_path / f"{name}.pack", "commons", store=tmp_path / name, **NO_MODELS)
    for store, name in (("red-0", "red-1"), ("red-1", "red-0")):
        phraselens.unpack(tmp_path / f"{name}.pack", store=tmp_path / store)
        assert search(tmp_path / store, max_queries=0) == (sha("red-1"),)


def rewritten(path, change, resign=True):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(members, manifest)
    if resign:
        manifest["files"] = {name: [hashlib.sha256(data).hexdigest(), len(data)] for name, data in members.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


HARMS = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-3000]),
    "flipped": lambda path: path.write_bytes(path.read_bytes().replace(b"JFIF", b"JFIX", 1)),
    "edited": lambda path: rewritten(
        path, lambda m, _: m.update({"labels.jsonl": m["labels.jsonl"].replace(b"red", b"rod")}), False
    ),
    "escaping": lambda path: rewritten(path, lambda members, _: members.update({"models/../../escaped": b"x"})),
    "escaping name": lambda path: rewritten(path, lambda _, manifest: manifest["contents"].update(source="../escaped")),
    "escaping image": lambda path: rewritten(
        path, lambda members, _: members.update({"image_names.jsonl": b'["a", "../../x"]\n'})
    ),
    "from the future": lambda path: rewritten(path, lambda _, manifest: manifest.update(format=99)),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_pack_changes_nothing(packed, tmp_path, harm):
    HARMS[harm](packed)
    before = contents(far := Store(tmp_path / "far"))
    with pytest.raises(UsageError):
        phraselens.unpack(packed, store=far)
    assert contents(far) == before and not list(tmp_path.rglob("escaped*"))


def test_another_collection_of_the_same_name_is_refused(packed, tmp_path):
    phraselens.index(
        write_collection(tmp_path / "other", [("red-0", "a bus")]), "street", store=(far := Store(tmp_path / "far"))
    )
    before = contents(far)
    with pytest.raises(UsageError, match="another collection"):
        phraselens.unpack(packed, store=far)
    assert contents(far) == before


def test_a_pack_replaces_only_a_pack(packed, street, store):
    phraselens.pack(packed, "street", store=store, **NO_MODELS)
    with pytest.raises(UsageError, match="not a pack"):
        phraselens.pack(street / "metadata.csv", "street", store=store, **NO_MODELS)
