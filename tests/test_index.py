import io
import json
import shutil
import sys
import tarfile
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import phraselens
from helpers import ColourLabeler, by_paper, sha, write_collection
from phraselens import UsageError
from services import picture

PAIRS = [("red-2", "fire hydrant"), ("red-10", "fire hydrant"), ("blue-1", "calm lake")]


def loose_images(folder):
    for name, _ in PAIRS:
        (folder / f"{name}.jpg").write_bytes(picture(name))


def imagefolder_in_parts(folder):
    for part, (name, text) in zip("abc", PAIRS, strict=True):
        (folder / part / "img").mkdir(parents=True)
        (folder / part / "img" / f"{name}.jpg").write_bytes(picture(name))
        row = {"file_name": f"img\\{name}.jpg", "prompt": text}
        if part == "a":
            pq.write_table(pa.Table.from_pylist([row]), folder / part / "metadata.parquet")
        else:
            (folder / part / "metadata.jsonl").write_text(json.dumps(row))


def side_files(folder):
    for key, (name, text) in enumerate(PAIRS):
        (folder / f"{key}.jpg").write_bytes(picture(name))
        (folder / f"{key}.txt").write_text(text)
    pq.write_table(pa.table({"caption": ["no image here"]}), folder / "00000.parquet")


def webdataset(folder):
    for shard, (name, text) in enumerate(PAIRS):
        with tarfile.open(folder / f"{shard}.tar", "w") as archive:
            for suffix, data in (("jpg", picture(name)), ("json", b"{}"), ("txt", text.encode())):
                member = tarfile.TarInfo(f"same-key.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def parquet(folder):
    rows = [{"caption": text, "status": "success", "jpg": picture(name)} for name, text in PAIRS]
    rows.insert(1, {"caption": "fire hydrant", "status": "failed_to_download", "jpg": None})
    pq.write_table(pa.Table.from_pylist(rows), folder / "00000.parquet", row_group_size=2)


def named_folders(folder):
    for name, text in PAIRS:
        (folder / text.replace(" ", "_")).mkdir(exist_ok=True)
        (folder / text.replace(" ", "_") / f"{name}.JPG").write_bytes(picture(name))


def tsv(folder):
    loose_images(folder)
    (path := folder.parent / "c.tsv").write_text("Image\tCaption\n" + "".join(f"{n}.jpg\t{t}\n" for n, t in PAIRS))
    return path


def coco(folder):
    loose_images(folder)
    images = [{"id": number, "file_name": f"{name}.jpg"} for number, (name, _) in enumerate(PAIRS)]
    annotations = [{"image_id": number, "caption": text} for number, (_, text) in enumerate(PAIRS)]
    (path := folder.parent / "c.json").write_text(json.dumps({"images": images, "annotations": annotations}), "utf-16")
    return path


@pytest.mark.parametrize("layout", [imagefolder_in_parts, side_files, webdataset, parquet, named_folders, tsv, coco])
def test_every_layout_gives_the_same_collection(tmp_path, store, layout):
    (folder := tmp_path / "own").mkdir()
    captions = layout(folder)
    before = sorted(folder.rglob("*"))
    report = phraselens.index(folder, "own", captions=captions, store=store)
    assert (report.images, report.captions, report.skipped) == (3, 3, [])
    hydrant, lake = by_paper("own", model=ColourLabeler(), store=store)("fire hydrant by a calm lake", top=2).concepts
    assert (hydrant.images, lake.images, lake.labels) == ((sha("red-2"), sha("red-10")), (sha("blue-1"),), ["blue"])
    assert sorted(folder.rglob("*")) == before


def test_indexing_again_picks_up_changes_and_leaves_a_running_reader_whole(extractor, street, store):
    write_collection(street, [("red-0", "fire hydrant"), ("green-5", "fire hydrant"), ("red-1", "fire hydrant")])
    (street / "red-0.jpg").write_bytes(picture("blue-5"))
    (street / "red-1.jpg").unlink()
    missing, *unlisted = phraselens.index(street, "street", store=store).skipped
    assert "red-1.jpg is missing" in missing and len(unlisted) == 6
    assert by_paper("street", model=ColourLabeler(), store=store)("fire hydrant").concepts[0].labels == [
        "blue",
        "green",
    ]
    assert extractor("a lake").status == "ok"
    assert len(list(store.path.glob("collections/street@*"))) == 1


def test_errors_keep_the_old_index(extractor, street, tmp_path, store):
    other = write_collection(tmp_path / "other", PAIRS)
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="replace=True"):
        phraselens.index(other, "street", store=store)
    with pytest.raises(UsageError, match="no image"):
        phraselens.index(empty, "street", replace=True, store=store)
    assert phraselens.open_source("street", store).about["images"] == 8
    assert phraselens.index(other, "street", replace=True, store=store).images == 3


def test_a_lone_images_folder_is_not_taken_for_a_query(tmp_path, store):
    (tmp_path / "own/images").mkdir(parents=True)
    loose_images(tmp_path / "own/images")
    assert phraselens.index(tmp_path / "own", "own", store=store).kind == "content"


@pytest.mark.parametrize("name", ["bing", "sample", "../up", "", "a/b"])
def test_bad_names(street, store, name):
    with pytest.raises(UsageError, match="cannot name"):
        phraselens.index(street, name, store=store)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file_name,text\n../a.jpg,x\n", "line 2.*outside"),
        ("file_name,text\nC:\\a.jpg,x\n", "line 2.*outside"),
        ("file_name,text,caption\na.jpg,x,y\n", "text_column"),
        ("file_name,text\na.jpg,red, green\n", "line 2.*more cells"),
        ('file_name,text\na.jpg,"open\nb.jpg,x\n', "line 2.*quote"),
    ],
)
def test_an_ambiguous_table_names_its_line_and_cause(tmp_path, store, table, cause):
    (tmp_path / "metadata.csv").write_text(table)
    with pytest.raises(UsageError, match=cause):
        phraselens.index(tmp_path, "own", store=store)


def test_a_spreadsheets_captions(tmp_path, store):
    (folder := tmp_path / "own").mkdir()
    (folder / unicodedata.normalize("NFD", "café.jpg")).write_bytes(picture("red-0"))
    table = "My photos;\r\n\r\nFile Name;TEXT\r\n;\r\n.\\café.jpg;NA\r\n"
    (folder / "metadata.csv").write_bytes(table.encode("utf-16"))
    phraselens.index(folder, "own", store=store)
    assert phraselens.open_source("own", store).search(["na"], 5)[0].images == (sha("red-0"),)


def tar(path, *members):
    with tarfile.open(path, "w") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(data := content.encode() if name.endswith(".txt") else picture(content))
            archive.addfile(member, io.BytesIO(data))


def found(store, phrase, name="own"):
    [hits] = phraselens.open_source(name, store).search([phrase], 5)
    return hits


def test_every_image_is_indexed_or_accounted_for(tmp_path, store):
    (folder := tmp_path / "own").mkdir()
    kettle = [("a.jpg", "red-0"), ("a.txt", "tin kettle")]
    tar(folder / "0.tar", *kettle, ("a.jpg", "red-1"), ("a.txt", "oak barrel"), ("b.rgb.jpg", "red-2"), ("b.txt", "ox"))
    tar(folder / "1.tar", ("bare.jpg", "red-3"), ("blank.jpg", "red-4"), ("blank.txt", ""))
    (folder / "2.zip").touch()
    tar(cut := folder / "3.tar", *kettle, ("c.jpg", "red-5"))
    with tarfile.open(cut) as archive:
        cut.write_bytes(cut.read_bytes()[: archive.getmember("c.jpg").offset + 100])
    (folder / "preview.jpg").write_bytes(picture("blue-0"))
    (folder / "preview.txt").write_text("a sample")
    (folder / "stray.jpg").write_bytes(picture("blue-1"))
    report = phraselens.index(folder, "own", store=store)
    assert (report.layout, report.images) == ("webdataset and side files", 5)
    assert [found(store, phrase).images for phrase in ("oak barrel", "ox")] == [(sha("red-1"),), (sha("red-2"),)]
    names = ["bare.jpg", "3.tar is cut", "stray.jpg", "2.zip", "blank.jpg"]
    assert all(name in reason for name, reason in zip(names, report.skipped, strict=True))


@pytest.mark.parametrize("name", ["captions.csv", "notes/Flickr.token.txt"])
def test_folder_names_do_not_stand_in_for_a_captions_file(tmp_path, store, name):
    (folder := tmp_path / "own/notes").mkdir(parents=True)
    named_folders(folder.parent)
    (folder.parent / name).write_text("file_name,text\ncalm_lake/blue-1.JPG,a boat\n")
    with pytest.raises(UsageError, match=name):
        phraselens.index(folder.parent, "own", store=store)
    assert phraselens.index(folder.parent, "own", folder_names=True, store=store).images == 3


def test_splits_are_no_captions(tmp_path, store):
    for split in ("train2017", "val"):
        (tmp_path / "own" / split).mkdir(parents=True)
        loose_images(tmp_path / "own" / split)
    assert phraselens.index(tmp_path / "own", "own", store=store).kind == "content"


@pytest.mark.parametrize(
    ("tables", "captions"),
    [
        ({"jsonl": '{"file_name":"red-2.jpg","by":"me"}\n{"file_name":"red-2.jpg","by":"me","text":"tin pot"}'}, 1),
        ({"csv": "file_name,text\nred-2.jpg,tin pot", "jsonl": '{"file_name":"red-2.jpg","text":"tin pot"}'}, 1),
        ({"csv": "file_name,captions\nred-2.jpg,\"['tin pot', 'hot', 'dog']\""}, 3),
        ({"csv": "file_name,captions\nred-2.jpg,['tin pot' 'hot' 'dog']"}, 3),
        ({"csv": "file_name,text\nred-2.jpg,The tin pot is hot. Dog waits."}, 1),
    ],
)
def test_captions_are_neither_doubled_nor_joined(tmp_path, store, tables, captions):
    loose_images(tmp_path)
    for suffix, table in tables.items():
        (tmp_path / f"metadata.{suffix}").write_text(table)
    assert phraselens.index(tmp_path, "own", store=store).captions == captions
    phraselens.pack(tmp_path / "a.pack", "own", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    for where in (store, tmp_path / "far"):
        assert (found(where, "tin pot").matches, found(where, "hot dog").matches) == (1, 0)


def test_a_column_of_numbers_is_not_guessed_to_hold_captions(tmp_path, store):
    (tmp_path / "metadata.csv").write_text("file_name,label\na.jpg,3\n")
    with pytest.raises(UsageError, match="text_column"):
        phraselens.index(tmp_path, "own", store=store)


@pytest.mark.parametrize("layout", [imagefolder_in_parts, side_files, webdataset, parquet, tsv])
def test_a_copy_changes_nothing_and_an_edited_caption_is_noticed(tmp_path, store, layout, monkeypatch):
    (folder := tmp_path / "own").mkdir()
    phraselens.index(folder, "own", captions=layout(folder), store=store)
    before = found(store, "fire hydrant")
    folder.rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", folder, copy_function=shutil.copyfile)
    assert found(store, "fire hydrant") == before and not list(phraselens.verify(store))
    shutil.rmtree(folder)
    folder.mkdir()
    monkeypatch.setattr(sys.modules[__name__], "PAIRS", [*PAIRS[:2], ("blue-1", "calm pond")])
    layout(folder)
    assert "captions of own have changed" in found(store, "calm pond").reason
    assert "captions" in next(phraselens.verify(store))


def test_a_file_rewritten_at_the_same_size_is_still_a_failure(street, store):
    (street / "blue-0.jpg").write_bytes(picture("blue-0").ljust(9000))
    phraselens.index(street, "street", store=store)
    assert found(store, "a lake", "street").images
    (street / "blue-0.jpg").write_bytes(picture("red-7").ljust(9000))
    assert all("changed" in found(store, "a lake", "street").reason for _ in range(2))
