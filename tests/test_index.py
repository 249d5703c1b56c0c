import io
import json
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
    assert len(phraselens.index(street, "street", store=store).skipped) == 1
    assert by_paper("street", model=ColourLabeler(), store=store)("fire hydrant").concepts[0].labels == [
        "blue",
        "green",
    ]
    assert extractor("a lake").status == "ok"
    assert len(list(store.path.glob("collections/street@*"))) == 1


def test_errors_keep_the_old_index(extractor, street, tmp_path, store):
    other = write_collection(tmp_path / "other", PAIRS)
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="--replace"):
        phraselens.index(other, "street", store=store)
    with pytest.raises(UsageError, match="no captioned image"):
        phraselens.index(empty, "street", replace=True, store=store)
    assert phraselens.open_source("street", store).about["images"] == 8
    assert phraselens.index(other, "street", replace=True, store=store).images == 3


def test_a_lone_images_folder_is_not_taken_for_a_query(tmp_path, store):
    (tmp_path / "own/images").mkdir(parents=True)
    loose_images(tmp_path / "own/images")
    with pytest.raises(UsageError, match="--captions"):
        phraselens.index(tmp_path / "own", "own", store=store)


@pytest.mark.parametrize("name", ["bing", "sample", "../up", "", "a/b"])
def test_bad_names(street, store, name):
    with pytest.raises(UsageError, match="cannot name"):
        phraselens.index(street, name, store=store)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file_name,text\n../a.jpg,x\n", "line 2.*outside"),
        ("file_name,text\nC:\\a.jpg,x\n", "line 2.*outside"),
        ("file_name,text,caption\na.jpg,x,y\n", "--text-column"),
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
