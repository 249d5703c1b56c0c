"""`commons` against a real MediaWiki on loopback. Opt in with `pytest -m mediawiki`."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from helpers import ColourLabeler, by_paper
from phraselens import WebOptions, open_source
from services import picture

pytestmark = pytest.mark.mediawiki
MEDIAWIKI = Path("/usr/share/mediawiki")
UPLOADS = {
    "red-1": "A fire hydrant on the street. Made by AT&T.",
    "red-2": "An old fire hydrant",
    "red-3": "One more fire hydrant",
    "blue-1": "A hydrant far from any fire",
    "green-1": "काला कुत्ता",
}


@pytest.fixture
def wiki(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, site, uploads = f"http://127.0.0.1:{port}", tmp_path / "site", tmp_path / "uploads"
    for folder in (site / "images", uploads):
        folder.mkdir(parents=True)
    (site / "w").symlink_to(MEDIAWIKI)
    settings = tmp_path / "LocalSettings.php"
    environment = os.environ | {"MW_CONFIG_FILE": str(settings)}

    def maintain(script, *arguments):
        subprocess.run(["php", MEDIAWIKI / "maintenance" / script, *arguments], check=True, env=environment)

    places = [f"--dbpath={tmp_path}", f"--confpath={tmp_path}", f"--server={url}", "--scriptpath=/w"]
    maintain("install.php", "--dbtype=sqlite", *places, "--pass=loopback-only-1", "Test", "Admin")
    with settings.open("a") as file:
        file.write(f"$wgEnableUploads = true; $wgUploadDirectory = '{site}/images'; $wgUploadPath = '/images';\n")
        file.write("$wgPingback = false; $wgUseInstantCommons = false;\n")
    for name, description in UPLOADS.items():
        (uploads / f"{name}.jpg").write_bytes(picture(name, 400))
        (uploads / f"{name}.txt").write_text(description)
    maintain("importImages.php", "--comment-ext=txt", uploads)
    maintain("runJobs.php")
    server = subprocess.Popen(["php", "-S", f"127.0.0.1:{port}", "-t", site], env=environment)
    time.sleep(1)
    yield url
    server.terminate()
    server.wait()


def test_commons_against_a_real_mediawiki(wiki, store):
    source = open_source("commons", store, web=WebOptions(wiki, rate=0))
    sentences = ["My fire hydrant leaks", "purple rain", "एक काला कुत्ता", "AT&T"]
    results = by_paper(source, model=ColourLabeler(), store=store).extract(sentences)
    found = [(result.status, [(concept.text, concept.labels) for concept in result.concepts]) for result in results]
    assert found == [
        ("ok", [("fire hydrant", ["red"] * 3)]),
        ("none", []),
        ("ok", [("काला कुत्ता", ["green"])]),
        ("ok", [("AT&T", ["red"])]),
    ]
