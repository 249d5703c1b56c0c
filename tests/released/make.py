"""Write a release's fixture: all that it stores, and the answers that it gave from that.

Run it with that release on PYTHONPATH: python tests/released/make.py NAME.tar.xz
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from selenium.webdriver import ActionChains

sys.path.append(str(Path(__file__).parents[1]))

import phraselens
from browsing import chromium, downloaded
from helpers import SMALL_MODEL, ColourLabeler, PngOnly, write_collection
from phraselens import Extractor, Gold, Runtime, Sentence
from services import Service, picture

CAPTIONS = [
    *((f"red-{number}", "a fire hydrant") for number in range(4)),
    ("blue-0", "near a lake"),
    ("green-0", "a fire hydrant near a tree"),
]
SENTENCES = ["A fire hydrant near a lake.", "One Big Mac"]
THINGS = """fire hydrant, coffee cup, train station, tennis racket, ice cream, credit card, rocking chair, hot dog,
    swimming pool, high school, post office, washing machine, french fries, traffic light, black hole, cotton candy,
    green tea, power plant, guinea pig, fast food, cold war, big band, red tape, soft drink"""
NOT_THINGS = """dog hydrant, tree cup, lake station, hat racket, bed cream, door card, falling chair, wet dog,
    moving pool, new school, bird office, waiting machine, swiss fries, forest light, brown hole, paper candy,
    blue tea, window plant, garden pig, late food, warm war, tall band, grey tape, dull drink"""
UNSEEN = [
    "A fire hydrant near a wet tree.",
    "Ayer comimos en la Plaza Mayor.",
    "Barack Obama lost a golf ball.",
    "Yes.",
]
NO_MODELS = {"models": [], "clip_models": []}
EXACT = Runtime("cpu", "fp32")  # so that any processor gives the same answers


def listed(names):
    return [name.strip() for name in names.split(",")]


def index_collections(store):
    street = write_collection(Path("street"), [*CAPTIONS, *(("blue-0", thing) for thing in listed(THINGS))])
    (street / "red-3.jpg").write_bytes(b"<html>")
    (loose := Path("loose")).mkdir()
    for name in ("red-5", "blue-5"):
        (loose / f"{name}.jpg").write_bytes(picture(name))
    Path("corpus.txt").write_text("\n".join([*listed(THINGS), *(item.sentence.text for item in gold())]))
    for path in street.iterdir():
        os.utime(path, (0, 0))
    phraselens.index(street, "street", store=store)
    phraselens.index(loose, "loose", by_content=True, store=store, runtime=EXACT)
    phraselens.index("corpus.txt", "corpus", store=store)


def gold():
    """The words alone cannot tell which of the two is meant, so that every stage of a scorer gets something to do."""
    for number, (thing, other) in enumerate(zip(listed(THINGS), listed(NOT_THINGS), strict=True)):
        text = f"A {thing} near a {other}." if number % 2 else f"A {other} near a {thing}."
        yield Gold(Sentence(text), [(text.index(thing), text.index(thing) + len(thing))])


def answers_of(extractor, sentences, **options):
    return [result.to_dict() for result in extractor.extract(sentences, explain=True, **options)]


def extract_and_pack(store, service):
    answers = {}
    for name in ("street", "commons"):
        source = phraselens.open_source(name, store, web=phraselens.WebOptions(service.url, rate=0))
        for title, model in (("network", SMALL_MODEL), ("own", ColourLabeler())):
            extractor = Extractor(source, scorer="clip", model=model, store=store, runtime=EXACT)
            answers[f"{name} {title}"] = answers_of(extractor, SENTENCES)
        phraselens.pack(f"{name}.pack", name, store=store, everything=name == "commons", **NO_MODELS)
    return answers


def label_and_pack_several(store):
    Path("album").mkdir()
    (album := Path("album/refused.jpg")).write_bytes(picture("red-0") + b"\0")
    list(phraselens.label(album, model=PngOnly(), store=store))
    ranked = [image.top for image in phraselens.label(source="loose", model=SMALL_MODEL, top=3, store=store)]
    phraselens.pack("several.pack", ["loose", "corpus"], store=store, **NO_MODELS)
    return [[label.name for label in labels] for labels in ranked]


def fit_scorers(store):
    answers = {}
    for encoder in ("clip", "multilingual"):
        path = f"{encoder}.safetensors"
        settings = {"model": ColourLabeler(), "store": store, "runtime": EXACT}
        phraselens.fit(list(gold()), path, Extractor(["street", "corpus"], text_model=encoder, **settings))
        answers[path] = [
            {"sources": sources, "results": answers_of(Extractor(sources, scorer=path, **settings), UNSEEN, top=None)}
            for sources in ([], ["street", "corpus"])
        ]
    return answers


def mark(store):
    """Mark one answer right and one wrong, and accept a runner-up. Gives what the browser keeps."""
    extractor = Extractor("street", scorer="paper", model=ColourLabeler(), store=store)
    results = extractor.extract(["😀 fire hydrant", "near a", "near a fire hydrant"])
    phraselens.report(results, store=store).save(page := Path("report.html"))
    with chromium() as browser:
        browser.get(page.absolute().as_uri())
        ActionChains(browser).send_keys("jrwj2a").perform()
        downloaded(browser, Path.cwd())
        page.unlink()
        return browser.execute_script("return {...localStorage}")


def fill(store, service):
    index_collections(store)
    facts = {"folder": str(Path.cwd()), "endpoint": service.url}
    facts["answers"] = extract_and_pack(store, service)
    facts["best_classes"] = label_and_pack_several(store)
    facts["scorers"] = fit_scorers(store)
    facts["browser_storage"] = mark(store)
    Path("answers.json").write_text(json.dumps(facts))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tarfile.open(sys.argv[1], "w:xz") as archive, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with phraselens.Store("store") as store, Service({"big mac": ["red-7", "red-8", "blue-7"]}) as service:
            fill(store, service)
            # The hashes of the models' weights name this machine's cache.
            store.database.write("DELETE FROM digests WHERE instr(place, ?) = 0", [(os.fsencode(folder),)])
            store.database.rows("VACUUM")
        archive.add(".", filter=anonymous)
