"""Collections as people get them: Hugging Face Parquet, compressed shards, COCO and ZIM."""

import io
import json
import sys
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from libzim.writer import Creator, Hint, Item, StringProvider

import phraselens
from helpers import ColourLabeler, by_paper, sha
from phraselens import UsageError
from services import picture

PAIRS = [("red-2", "fire hydrant"), ("red-10", "fire hydrant"), ("blue-1", "calm lake")]


def hub_table(**columns):
    return pa.table({"image": [{"bytes": picture(name), "path": f"{name}.jpg"} for name, _ in PAIRS], **columns})


def hub_captions(folder):
    (folder / "data").mkdir()
    table = hub_table(image_id=["a", "b", "c"], caption=[[text] for _, text in PAIRS])
    pq.write_table(table, folder / "data/train-00000-of-00001.parquet", row_group_size=2)


def hub_classes(folder):
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["calm_lake", "fire_hydrant"]}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(hub_table(label=[1, 1, 0]).replace_schema_metadata(about), folder / "train.parquet")


def compressed(suffix):
    def shard(folder):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w" if suffix == "zst" else f"w:{suffix}") as archive:
            for key, (name, text) in enumerate(PAIRS):
                for ending, data in (("jpg", picture(name)), ("txt", text.encode())):
                    member = tarfile.TarInfo(f"{key}.{ending}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
        data = pa.compress(buffer.getvalue(), "zstd", asbytes=True) if suffix == "zst" else buffer.getvalue()
        (folder / f"0.tar.{suffix}").write_bytes(data)

    return shard


def coco(folder):
    for name in ("annotations", "val2017"):
        (folder / name).mkdir()
    images = [{"id": number, "file_name": f"{name}.jpg"} for number, (name, _) in enumerate(PAIRS)]
    annotations = [{"image_id": number, "caption": text} for number, (_, text) in enumerate(PAIRS)]
    for name in ("captions_val2017", "captions_train2017", "instances_val2017"):
        (folder / f"annotations/{name}.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    for name, _ in PAIRS:
        (folder / f"val2017/{name}.jpg").write_bytes(picture(name))


def assert_holds_the_pairs(store):
    hydrant, lake = by_paper("own", model=ColourLabeler(), store=store)("fire hydrant by a calm lake", top=2).concepts
    assert (hydrant.images, lake.images, lake.labels) == ((sha("red-2"), sha("red-10")), (sha("blue-1"),), ["blue"])


@pytest.mark.parametrize("layout", [hub_captions, hub_classes, coco, *map(compressed, ("gz", "bz2", "xz", "zst"))])
def test_each_is_read_in_place_and_packed(tmp_path, store, layout):
    (folder := tmp_path / "own").mkdir()
    layout(folder)
    before = sorted(folder.rglob("*"))
    report = phraselens.index(folder, "own", store=store)
    assert (report.images, report.captions, report.skipped) == (3, 3, [])
    assert_holds_the_pairs(store)
    phraselens.pack(tmp_path / "a.pack", "own", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    assert_holds_the_pairs(tmp_path / "far")
    assert sorted(folder.rglob("*")) == before


def test_a_coco_split_finds_its_captions_beside_it(tmp_path, store):
    coco(tmp_path)
    assert phraselens.index(tmp_path / "val2017", "own", store=store).layout == "COCO"
    assert_holds_the_pairs(store)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_cut_off_shard_is_refused(tmp_path, store, suffix):
    (folder := tmp_path / "own").mkdir()
    compressed(suffix)(folder)
    [shard] = folder.iterdir()
    shard.write_bytes(shard.read_bytes()[:-40])
    with pytest.raises(UsageError, match="download it again"):
        phraselens.index(folder, "own", store=store)


def test_a_row_without_bytes_is_reported(tmp_path, store):
    images = [{"bytes": None, "path": "elsewhere.jpg"}, {"bytes": picture("red-0"), "path": None}]
    pq.write_table(pa.table({"img": images, "text": ["a", "b"]}), path := tmp_path / "a.parquet")
    report = phraselens.index(path, "own", store=store)
    assert report.images == 1 and "row 0" in report.skipped[0]


class Entry(Item):
    def __init__(self, path, title, mimetype, content):
        self.get_path, self.get_title, self.get_mimetype = lambda: path, lambda: title, lambda: mimetype
        self.get_contentprovider, self.get_hints = lambda: StringProvider(content), lambda: {Hint.FRONT_ARTICLE: False}


ARTICLE = """<html><body><table class="ambox"><tr><td><img src="./I/red-9.jpg" width="90" height="90"></td></tr></table>
<table class="infobox"><tr><td><img src="./I/Flag_of_Peru.svg.png" width="200" height="100"></td></tr>
<tr><td><img src="./I/red-0.jpg" width="220" height="200">
<div>Painted in<br>spring<sup>[1]</sup></div></td></tr></table>
<img src="./I/red-8.jpg" width="20" height="20"><h2>Uses</h2>
<figure><img src="./I/220px-Lac_L%C3%A9man.jpg.webp" alt="blue water">
<figcaption>A <a>calm</a> lake</figcaption></figure>
<div class="thumb"><div class="thumbinner"><img src="I/green-0.jpg" width="99"><div class="thumbcaption">Tall tree</div>
</div></div><img src="I/absent.jpg" width="200"></body></html>"""


@pytest.fixture
def zim(tmp_path):
    names = {"Flag_of_Peru.svg.png": "red-7", "220px-Lac_Léman.jpg.webp": "blue-0"}
    with Creator(path := tmp_path / "wiki.zim") as creator:
        creator.add_item(Entry("Fire_hydrant", "Fire hydrant", "text/html", ARTICLE))
        creator.add_redirection("Fireplug", "Johnny pump", "Fire_hydrant", {})
        for file, name in (names | {f"{x}.jpg": x for x in ("red-0", "red-8", "red-9", "green-0")}).items():
            creator.add_item(Entry(f"I/{file}", "", "image/jpeg", picture(name)))
    return path


def test_a_zim_gives_its_pictures_and_no_furniture(zim, store):
    assert phraselens.index(zim, "wiki", store=store).images == 3
    source = phraselens.open_source("wiki", store)
    expected = dict.fromkeys(["fire hydrant", "johnny pump", "painted in spring"], "red-0") | {"tall tree": "green-0"}
    expected |= dict.fromkeys(["calm lake", "blue water", "lac léman"], "blue-0")
    assert [hits.images for hits in source.search([*expected], 5)] == [(sha(name),) for name in expected.values()]
    assert not any(hits.images for hits in source.search(["spring 1", "of peru", "220px"], 5))
    assert source.read(sha("blue-0")).data == picture("blue-0")


def test_shards_divide_one_zim_file(zim, store):
    phraselens.index(zim, "wiki", store=store)
    jobs = (phraselens.label(source="wiki", model=ColourLabeler(), shard=f"{part}/2", store=store) for part in (0, 1))
    assert [len([*job]) for job in jobs] == [2, 1]


def test_errors_give_the_cause_and_keep_the_old_index(zim, tmp_path, store, monkeypatch):
    phraselens.index(zim, "wiki", store=store)
    (cut := tmp_path / "cut.zim").write_bytes(zim.read_bytes()[:-2000])
    pq.write_table(pa.table({"text": ["no image here"]}), text := tmp_path / "text.parquet")
    for path, message in ((cut, "cut off.*Download it again"), (text, "no column of images.*corpus=True")):
        with pytest.raises(UsageError, match=message):
            phraselens.index(path, "wiki", replace=True, store=store)
    monkeypatch.setitem(sys.modules, "libzim.reader", None)
    with pytest.raises(UsageError, match=r"pip install '.\[zim\]'"):
        phraselens.index(zim, "wiki", store=store)
    assert phraselens.info(store)["collections"]["wiki"]["images"] == 3
