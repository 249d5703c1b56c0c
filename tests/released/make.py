"""Write a release's fixture: a store, its packs, and the answers that the release gave from them.

Run it with that release on PYTHONPATH: python tests/released/make.py NAME.tar.xz
"""

import inspect
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, PngOnly, write_collection
from services import Service

CAPTIONS = [
    *((f"red-{number}", "a fire hydrant") for number in range(4)),
    ("blue-0", "near a lake"),
    ("green-0", "a fire hydrant near a tree"),
]
EVERYTHING = {"everything": True} if "everything" in inspect.signature(phraselens.pack).parameters else {}
SENTENCES = ["A fire hydrant near a lake.", "One Big Mac"]


def fill(store, service):
    street = write_collection(Path("street"), CAPTIONS)
    (street / "red-3.jpg").write_bytes(b"<html>")
    for path in street.iterdir():
        os.utime(path, (0, 0))
    phraselens.index(street, "street", store=store)
    answers = {}
    for name in ("street", "commons"):
        source = phraselens.open_source(name, store, web=phraselens.WebOptions(service.url, rate=0))
        for title, model in (("network", SMALL_MODEL), ("own", ColourLabeler())):
            extractor = phraselens.Extractor(source, scorer="clip", model=model, store=store)
            answers[f"{name} {title}"] = [result.to_dict() for result in extractor.extract(SENTENCES, explain=True)]
        phraselens.pack(f"{name}.pack", name, models=[], clip_models=[], store=store, **EVERYTHING)
    Path("album").mkdir()
    (album := Path("album/refused.jpg")).write_bytes((street / "red-0.jpg").read_bytes() + b"\0")
    list(phraselens.label(album, model=PngOnly(), store=store))
    Path("answers.json").write_text(json.dumps({"endpoint": service.url, "answers": answers}))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tarfile.open(sys.argv[1], "w:xz") as archive, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with phraselens.Store("store") as store, Service({"big mac": ["red-7", "red-8", "blue-7"]}) as service:
            fill(store, service)
        archive.add(".", filter=anonymous)
