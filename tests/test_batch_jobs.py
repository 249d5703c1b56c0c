import resource
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, command, lines, run
from phraselens import Store, UsageError
from phraselens_models.streams import without_cycle_collection
from services import picture

SMALL = ["--model", SMALL_MODEL, "--device", "cpu"]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A folder of images, and an uninterrupted run's output for it."""
    folder = tmp_path_factory.mktemp("many")
    for number in range(240):
        (folder / f"{number:03}.jpg").write_bytes(picture(f"{['red', 'green', 'blue'][number % 3]}-{number}"))
    return folder, run("label", folder, *SMALL, "--store", tmp_path_factory.mktemp("whole")).stdout


def stored(store):
    return store.database.rows("SELECT count(*) FROM labels")[0][0]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_same_command_finishes_a_stopped_job(many, store, tmp_path, stop):
    (folder, whole), out = many, tmp_path / "out.jsonl"
    arguments = ["label", folder, *SMALL, "-o", out]
    with subprocess.Popen(command(*arguments, "--workers", 1), stderr=subprocess.PIPE) as process:
        while not stored(store) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0 and not out.exists() and 0 < stored(store) < 240
    run(*arguments)
    assert out.read_text() == whole and not list(tmp_path.glob(".*partial"))


def test_shards_read_a_base_store_and_merge_in_order(street, store, tmp_path):
    (path := tmp_path / "in.txt").write_text("a fire hydrant\nnear a lake\n\nnothing\nthe morning paper\n")
    store.close()
    before = {file: file.stat().st_mtime_ns for file in store.path.rglob("*") if file.suffix != ".lock"}
    extract, outputs = (
        ["extract", "-i", path, "--source", "street", "--scorer", "paper", *SMALL],
        [tmp_path / f"{n}.jsonl" for n in range(2)],
    )
    for number, output in enumerate(outputs):
        run(
            *extract,
            "--shard",
            f"{number}/2",
            "--base-store",
            store.path,
            "--store",
            tmp_path / f"parts/{number}",
            "-o",
            output,
        )
    assert {file: file.stat().st_mtime_ns for file in store.path.rglob("*") if file.suffix != ".lock"} == before
    merged = run("merge", *outputs[::-1], "--from-store", tmp_path / "parts").stdout
    again = run(*extract)
    assert merged == again.stdout and "from the store" in again.stderr

    run(*extract, "--shard", "1/2", "--top", 2, "-o", other := tmp_path / "other.jsonl")
    (cut := tmp_path / "cut.jsonl").write_text(outputs[1].read_text().split("\n")[0])
    for second, cause in (
        ([], "missing: 1"),
        (outputs[:1], "twice"),
        ([other], "different jobs"),
        ([cut], "cut short"),
    ):
        with pytest.raises(UsageError, match=cause):
            phraselens.merge([outputs[0], *second])


def test_a_collection_splits_by_container(tmp_path):
    from test_index import parquet

    for name in "ab":
        (folder := tmp_path / "own" / name).mkdir(parents=True)
        parquet(folder)
    phraselens.index(tmp_path / "own", "own")
    *images, end = lines(run("label", "--source", "own", "--shard", "1/2", *SMALL))
    assert [image["place"] for image in images] == [3, 4, 5] and end["total"] == 6


def test_processes_share_a_new_store(tmp_path):
    code = """if True:
        import sys, phraselens
        from phraselens.store.outcomes import LabelTable
        table = LabelTable(phraselens.Store())
        for number in range(300):
            table.put("model", 1, {f"{sys.argv[1]}{number:063x}": phraselens.Label("a"), "f" * 64: None})"""
    processes = [subprocess.Popen([sys.executable, "-c", code, str(number)]) for number in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert stored(Store()) == 1801


def test_a_full_disk_is_explained_and_leaves_the_store_sound(many, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))

    Store().close()
    assert "full" in run("label", many[0], *SMALL, preexec_fn=small_disk, status=1).stderr
    assert not list(phraselens.verify())


def test_a_store_from_a_later_version_is_refused(store):
    sqlite3.connect(store.database.path).execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="Upgrade"):
        Store(store.path)


def test_verify_finds_damage(street, store):
    store.image_path(store.add_image(b"one")).write_bytes(b"two")
    (street / "red-0.jpg").unlink()
    assert len(list(phraselens.verify(store))) == 2


def test_a_base_store_may_be_read_only(street, store, tmp_path):
    store.close()
    for lock in store.path.rglob(".tantivy-*.lock"):
        lock.unlink()
    before = sorted(store.path.rglob("*"))
    assert phraselens.open_source("street", Store(tmp_path / "own", base=store.path)).search(["a lake"], 5)[0].images
    assert sorted(store.path.rglob("*")) == before


def test_a_job_that_is_dropped_stores_its_finished_work_at_once(street, store):
    with without_cycle_collection():
        next(phraselens.label(street, model=ColourLabeler(), store=store))
        assert stored(store) >= 1
