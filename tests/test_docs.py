"""Runs each `sh` and `python` block of the manual. `bash` blocks install things, or need a cluster or a GPU."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# Web examples go to the loopback service instead of the real one.
PRELUDE = """set -euo pipefail
phraselens() {
  case " $* " in
    " pack "* | " report "*) "$PYTHON" -m phraselens "$@" ;;
    *" --source commons "* | *" --source bing "*) "$PYTHON" -m phraselens "$@" --endpoint "$SERVICE" --rate 0 ;;
    *) "$PYTHON" -m phraselens "$@" ;;
  esac
}
"""


@pytest.fixture
def workplace(tmp_path, photos, sample_store):
    """The files that the manual takes a reader to have."""
    shutil.copytree(sample_store, tmp_path / "store")
    shutil.copytree(photos, folder := tmp_path / "work/photos")
    names = {"chelsea": "tabby cat", "coffee": "coffee cup", "rocket": "launch pad", "page": "printed page"}
    captions = {path.name: names[path.name.split("-")[0]] for path in sorted(folder.iterdir())}
    (folder / "metadata.csv").write_text("file_name,text\n" + "".join(f"{n},a {c}\n" for n, c in captions.items()))
    (folder.parent / "sentences.txt").write_text("A tabby cat sleeps next to my coffee cup.\nIt is what it is.\n")
    replies = [{"image": name, "scores": [{"name": text, "score": 1}]} for name, text in captions.items()]
    (folder.parent / "replies.json").write_text(json.dumps({"images": replies}))
    return folder.parent


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, workplace, service):
    service.catalogue["big mac"] = ["red-0", "red-1"]
    environment = os.environ | {"PYTHON": sys.executable, "SERVICE": service.url}
    for language, code, expected in BLOCK.findall(page.read_text()):
        arguments = ["bash", "-c", PRELUDE + code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(arguments, cwd=workplace, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert not expected or done.stdout.split() == expected.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
