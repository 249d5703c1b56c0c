"""Parts that the tests share, plugged in through the product's own extension points."""

import csv
import hashlib
import json
import os
import subprocess
import sys

import numpy as np

from phraselens import Extractor, Label, Undecodable
from phraselens_models.images.decoding import decode
from services import picture

SMALL_MODEL = "resnet18.a1_in1k"
COLOURS = {"red": (255, 0, 0), "green": (0, 128, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}


def sha(name, side=256):
    return hashlib.sha256(picture(name, side)).hexdigest()


class ColourLabeler:
    """Names the nearest colour. White is a newspaper, and so noisy."""

    key = "colours"

    def __init__(self):
        self.seen = []

    def label(self, pictures):
        for data, _ in pictures:
            self.seen.append(hashlib.sha256(data).hexdigest())
            if isinstance(image := decode(data), Undecodable):
                yield image
                continue
            mean = np.asarray(image).mean(axis=(0, 1))
            name = min(COLOURS, key=lambda colour: np.abs(mean - COLOURS[colour]).sum())
            yield Label("newspaper" if name == "white" else name)


class PngOnly:
    key = "png-only"

    def label(self, pictures):
        return (Label("png") if data.startswith(b"\x89PNG") else Undecodable("not a PNG") for data, _ in pictures)


def by_paper(source, **options):
    return Extractor(source, scorer="paper", **options)


def write_collection(folder, captions):
    """An imagefolder from (image name, caption) pairs."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file_name", "text"), *((f"{name}.jpg", text) for name, text in captions)])
    for name, _ in captions:
        (folder / f"{name}.jpg").write_bytes(picture(name))
    return folder


def command(*arguments):
    return [sys.executable, "-m", "phraselens", *map(str, arguments)]


def run(*arguments, status=0, stdin=None, env=None, **options):
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        command(*arguments), input=stdin, capture_output=True, text=True, env=environment, timeout=600, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def python(code, *arguments, env=None):
    environment = os.environ | (env or {})
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
