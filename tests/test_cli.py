import csv
import io
import json
import os
import pty
import shlex
import subprocess

import pytest

import phraselens
from helpers import SMALL_MODEL, command, lines, python, run
from phraselens.output.destination import open_destination
from phraselens.output.terminal import Progress


@pytest.fixture
def sample(sample_store):
    return ["--source", "sample", "--scorer", "paper", "--store", sample_store]


def test_help_imports_nothing_heavy():
    code = """if True:
        import sys
        from phraselens.cli import app
        app(["extract", "--help"], standalone_mode=False)
        print({"torch", "numpy", "PIL", "rich"} & sys.modules.keys())"""
    assert python(code).endswith("set()\n")


def test_index_then_extract_with_real_weights(photos, tmp_path):
    rows = [f"{path.name},a {'tabby cat' if 'chelsea' in path.name else 'thing'} here\n" for path in photos.iterdir()]
    (captions := tmp_path / "captions.csv").write_text("file_name,text\n" + "".join(rows))
    assert "12 images" in run("index", photos, "--name", "own", "--captions", captions).stderr
    first, second = (
        run("extract", "My tabby cat.", "--source", "own", "--images", 3, "--scorer", "paper") for _ in range(2)
    )
    [concept] = lines(first)[0]["concepts"]
    assert (concept["text"], concept["score"], concept["labels"]) == ("tabby cat", 1, ["Egyptian cat"] * 3)
    assert (
        first.stdout == second.stdout
        and "Running resnet50.a1_in1k on " in first.stderr
        and "from the store" in second.stderr
    )
    assert lines(run("info", "--verify"))[0]["store"]["labels"] == 3


def test_bad_lines_give_status_3_and_the_file_is_still_written(sample, tmp_path):
    stdin = '{"id": "a", "text": "tabby cat \\ud800"}\n\nnonsense\n{"text": "zzz"}\n'
    run("extract", "-", *sample, "-o", out := tmp_path / "out.jsonl", stdin=stdin, status=3)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(row["id"], row["status"]) for row in rows] == [("a", "ok"), (3, "error"), (4, "none")]
    assert rows[0]["text"] == "tabby cat \ud800"


def test_label_reports_bad_files_and_goes_on(photos, tmp_path):
    (tmp_path / "a.jpg").write_text("<html>")
    os.mkfifo(tmp_path / "b.jpg")
    with (tmp_path / "c.jpg").open("wb") as huge:
        huge.truncate(1 << 32)
    listed = "".join(f"{path}\n" for path in [*sorted(tmp_path.glob("*.jpg")), photos / "coffee-0.jpg"])
    done = run("label", "-", "--model", SMALL_MODEL, stdin=listed, status=3)
    *bad, good = lines(done)
    assert [list(row) for row in bad] == [["path", "error"]] * 3 and "limit" in bad[2]["error"]
    assert list(good) == ["path", "sha256", "label", "label_id", "confidence"] and good["label"] == "espresso"


def test_score():
    good, bad = lines(
        run(
            "score",
            "-i",
            "-",
            stdin='{"Key": 1, "labels": ["a", "a", "a", "a", "laptop"]}\n{"labels": 1, "x1": 0}',
            status=3,
        )
    )
    assert good == {
        "Key": 1,
        "labels": [*"aaaa", "laptop"],
        "score": 0.0851036,
        "x1": 0,
        "x2": -1,
        "x3": -0.500402,
        "penalty": 1,
    }
    assert "line 2" in bad["reason"]


def test_csv_cells_are_not_formulas_and_conll_is_tagged(sample):
    [row] = csv.DictReader(io.StringIO(run("extract", "=tabby cat()", *sample, "--format", "csv").stdout))
    assert (row["text"], row["concept"], row["start"]) == ("'=tabby cat()", "tabby cat", "1")
    conll = run("extract", "My tabby cat! Zzz.", *sample, "--split-sentences", "--format", "conll").stdout
    assert conll == "My\tO\ntabby\tB-CONCEPT\ncat\tI-CONCEPT\n!\tO\n\nZzz\tO\n.\tO\n\n"


def test_a_terminal_gets_a_table_with_nothing_acted_on(sample):
    ours, theirs = pty.openpty()
    arguments = command("extract", "[red]tabby cat \x1b]0;x\x07\x9b", *sample)
    subprocess.run(arguments, stdout=theirs, check=True, env=os.environ | {"COLUMNS": "150", "TERM": "xterm"})
    shown = os.read(ours, 65536).decode()
    assert "[red]tabby cat \\u001b]0;x\\u0007\\u009b" in shown and "Egyptian cat ×5" in shown


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["extract", "a b", "--source", "nowhere"], "sample"),
        (["extract", "--source", "sample"], "-i FILE"),
        (["extract", "-i", "nothing.txt", "--source", "sample"], "no file"),
        (["extract", "a b", "--source", "sample", "--weights", "1,x"], "three numbers"),
        (["extract", "a b", "--source", "sample", "--format", "xml"], "jsonl"),
        (["extract", "a b", "--source", "sample", "--shard", "2/2"], "0/4"),
        (["fetch", "a b", "--source", "searxng"], "--endpoint"),
        (["label", "nothing"], "no file"),
        (["extract", "a b", "-o", "out.xlsx"], "Choose another name"),
        (["extract", "a b", "-o", "out.tsv"], "cannot write .tsv"),
        (["extract", "a b", "--scorer", "paper"], "phraselens index"),
        (["extract", "a b", "--weights", "1,1,1"], "needs a --source"),
        (["extract", "a b", "--scorer", "fusion"], "no scorer"),
    ],
)
def test_mistakes_get_one_line(arguments, advice):
    [message] = run(*arguments, status=2).stderr.splitlines()
    assert advice in message


def test_debug_shows_the_traceback():
    assert "Traceback" in subprocess.run(command("label", "nothing", "--debug"), capture_output=True, text=True).stderr


def test_output_never_replaces_an_input(street, tmp_path):
    (path := tmp_path / "in.txt").write_text("fire hydrant\n")
    (link := tmp_path / "link.txt").symlink_to(path)
    for target in (link, street / "metadata.csv", street / "red-0.jpg"):
        before = target.read_bytes()
        run("extract", "-i", path, "--source", "street", "-o", target, status=2)
        assert target.read_bytes() == before


def test_a_closed_pipe_ends_quietly(sample, tmp_path):
    (path := tmp_path / "in.txt").write_text("tabby cat\n" * 20_000)
    with subprocess.Popen(
        command("extract", "-i", path, *sample), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_shell_completion():
    environment = {"_PHRASELENS_COMPLETE": "complete_bash", "COMP_WORDS": "phraselens extract --exh", "COMP_CWORD": 2}
    assert run(env=environment).stdout.split() == ["--exhaustive"]


def test_progress_gives_the_rate_and_the_time_left():
    progress = Progress("images", 1000)
    progress.advance(100)
    assert progress.describe(progress._started + 10) == "100 of 1,000 images, 10.0 a second, 0:01:30 left"


def test_an_option_with_one_value_is_given_once():
    assert "--top takes one value" in run("extract", "a b", "--top", 1, "--top=2", status=2).stderr


def test_no_command_writes_over_captions_and_a_private_file_stays_so(street, store, tmp_path):
    (captions := tmp_path / "mine.csv").write_text("file_name,text\nred-0.jpg,a bus\n")
    phraselens.index(street, "other", captions=captions, store=store)
    (results := tmp_path / "private.jsonl").write_text('{"id": 1, "text": "a", "status": "none", "concepts": []}')
    for target in (captions, street / "metadata.csv", street / "red-0.txt"):
        assert "captions" in run("terms", results, "-o", target, status=2).stderr
    results.chmod(0o600)
    run("score", "-i", "-", "-o", results, stdin='{"labels": []}')
    assert results.stat().st_mode & 0o777 == 0o600 and "x1" in results.read_text()


def test_two_runs_with_one_output_do_not_break_each_other(tmp_path):
    with open_destination(path := tmp_path / "out") as first:
        with open_destination(path) as second:
            second.write("second")
        first.write("first")
    assert path.read_text() == "first"


@pytest.mark.parametrize("closing", ["2>&-", "2>&1 | true"])
def test_a_run_goes_on_when_nothing_reads_its_messages(photos, tmp_path, closing):
    label = shlex.join(command("label", photos, "--model", SMALL_MODEL, "-o", out := tmp_path / "out.jsonl"))
    subprocess.run(["bash", "-o", "pipefail", "-c", f"{label} {closing}"], check=True)
    assert len(out.read_text().splitlines()) == 12
