import hashlib
import json
import shutil
import zipfile

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, by_paper, lines, python, run, sha, write_collection
from phraselens import Extractor, Store, UsageError, WebOptions, open_source
from phraselens_models.files import in_use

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
    [listed] = lines(run("pack", pack, "--source", "bing", "--all"))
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
        phraselens.pack(tmp_path / f"{name}.pack", "commons", everything=True, store=tmp_path / name, **NO_MODELS)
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
    "escaping name": lambda path: rewritten(path, lambda _, manifest: manifest["sources"][0].update(name="../escaped")),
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


def test_a_pack_holds_only_what_its_text_needs(service, store, tmp_path):
    service.catalogue |= {"big mac": ["red-0"], "secret plan": ["blue-0"]}
    web = ["--source", "commons", "--scorer", "paper"]
    run("fetch", "Big Mac", "secret plan", *web, "--endpoint", service.url, "--rate", 0)
    (text := tmp_path / "in.txt").write_text("Big Mac\n")
    pack = ["pack", tmp_path / "a.pack", *web, "--no-models"]
    assert "--all" in run(*pack, status=2).stderr
    assert lines(run(*pack, "-i", text))[0]["images"] == 1
    assert b"secret" not in (tmp_path / "a.pack").read_bytes()
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    far = by_paper("commons", model=ColourLabeler(), store=tmp_path / "far", web=WebOptions(service.url), offline=True)
    assert [result.status for result in far.extract(["Big Mac", "secret plan"])] == ["ok", "incomplete"]
    text.write_text("ice cream\n")
    assert "never fetched" in run(*pack, "-i", text, status=3).stderr


def test_what_a_killed_run_left_is_cleared_but_not_a_running_ones(packed, store, tmp_path):
    for path in (dead := tmp_path / ".a.pack.00000000.partial", live := tmp_path / ".a.pack.11111111.partial"):
        path.write_bytes(b"x")
    (store.path / ".unpack-dead/images").mkdir(parents=True)
    with in_use(live):
        phraselens.pack(packed, "street", store=store, **NO_MODELS)
    phraselens.unpack(packed, store=store)
    assert live.exists() and not dead.exists() and not list(store.path.glob(".unpack-*"))


def test_a_clip_model_crosses_with_its_tokenizer(photos, store, tmp_path):
    """A tiny untrained model, whose tokenizer and text config are those of another repository."""
    import open_clip
    from safetensors.torch import save_file

    name = "sentence-transformers/all-MiniLM-L6-v2"
    text = {"hf_model_name": name, "hf_tokenizer_name": name, "hf_pooler_type": "mean_pooler", "context_length": 8}
    config = {"embed_dim": 8, "vision_cfg": {"image_size": 32, "layers": 1, "width": 64}, "text_cfg": text}
    (folder := tmp_path / "tiny").mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False, pretrained_text=False)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    phraselens.pack(tmp_path / "a.pack", models=[], clip_models=[str(folder)], store=store)
    bare = {"PHRASELENS_STORE": str(tmp_path / "far"), "HF_HUB_CACHE": str(tmp_path / "empty")}
    run("unpack", tmp_path / "a.pack", env=bare)
    (words := tmp_path / "words.txt").write_text("cat\ncup\n")
    label = ["label", photos / "coffee-0.jpg", "--model", f"clip:{words}", "--clip-model", "tiny", "--offline"]
    assert json.loads(python(WITHOUT_SOCKETS, *label, env=bare))["label"] in ("cat", "cup")
