"""Input past a stated limit is refused under a cap on memory and time."""

import gzip
import struct
import zipfile

import pytest
from PIL import Image

from helpers import python

CAPPED = """if True:
    import resource, sys
    from pathlib import Path
    from phraselens import UsageError, read_sentences, unpack
    from phraselens_models.images.decoding import decode
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (200 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    path = Path(sys.argv[1])
    try:
        print({})
    except UsageError as error:
        print(error)"""

pytestmark = pytest.mark.skipif("sys.platform != 'linux'", reason="reads /proc")


def test_a_line_of_400_megabytes(tmp_path):
    (path := tmp_path / "in.txt.gz").write_bytes(gzip.compress(b"a" * 1_000_000) * 400 + gzip.compress(b"\nnext"))
    shown = python(CAPPED.format("[sentence.problem or sentence.text for sentence in read_sentences(path)]"), path)
    assert shown == "['the line is longer than the limit of 32,000,000 characters', 'next']\n"


def test_an_image_of_400_million_pixels(tmp_path):
    Image.new("1", (20_000, 20_000)).save(path := tmp_path / "huge.png")
    assert "limit of 175,000,000 pixels" in python(CAPPED.format("decode(path.read_bytes())"), path)


def test_a_pack_that_claims_terabytes(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "huge.pack", "w") as archive:
        for number in range(600):
            archive.writestr(f"images/{number:064x}", b"x")
    path.write_bytes(path.read_bytes().replace(struct.pack("<II", 1, 1), struct.pack("<II", 1, 4_000_000_000)))
    assert "limit of 1 TiB" in python(CAPPED.format("unpack(path)"), path)
