"""Photos without captions, a corpus of text, several sources at once, and removing one."""

import shutil

import numpy as np
import pytest

import phraselens
from helpers import ColourLabeler, by_paper, lines, run, sha, write_collection
from phraselens import Extractor, Failure, UsageError, WebOptions
from phraselens.sources.content import vectors
from phraselens.workspace import Workspace


@pytest.fixture(scope="module")
def album(tmp_path_factory, photos):
    """A folder of photos under a camera's names, and a store that has them as `album`."""
    (folder := tmp_path_factory.mktemp("album") / "DCIM/100CANON").mkdir(parents=True)
    kinds = {}
    for number, path in enumerate(sorted(photos.iterdir())):
        kinds[shutil.copy(path, folder / f"IMG_{number:04}.jpg").name] = path.name.split("-")[0]
    store = tmp_path_factory.mktemp("store")
    assert "12 images by their content" in run("index", folder.parent, "--name", "album", "--store", store).stderr
    return folder, store, kinds


def test_a_phrase_gets_only_pictures_that_show_it(album):
    _, store, kinds = album
    phrases = ["tabby cat", "coffee cup", "of the", "interest rates", "polar bear"]
    answers = phraselens.open_source("album", store).start()(phrases, 5)
    shown = [{kinds[image.origin.rpartition("/")[2]] for image in found.images} for found in answers]
    assert shown == [{"chelsea"}, {"coffee"}, set(), set(), set()]


def test_queries_are_clips_own(store):
    import open_clip

    model, texts = open_clip.create_model("hf-hub:timm/vit_base_patch32_clip_224.openai"), ["tabby cat", "big mac"]
    expected = model.eval().encode_text(open_clip.tokenize([f"a photo of {text}" for text in texts]), normalize=True)
    assert (Workspace(store).query_encoder().phrase_vectors(texts) * expected).sum(dim=1).min() > 0.999


def test_every_scorer_works_by_content_and_across_a_pack(album, tmp_path):
    _, store, _ = album
    phraselens.pack(tmp_path / "a.pack", "album", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    for scorer in ("fused", "paper", "clip"):
        near, far = (
            Extractor("album", scorer=scorer, model=ColourLabeler(), store=own)("It is of the tabby cat.", explain=True)
            for own in (store, tmp_path / "far")
        )
        assert near == far and "tabby" in near.concepts[0].text and set(near.concepts[0].sources) == {"album"}
    assert "is of the tabby cat" in [span.text for span in near.spans]  # though "of the" has no hits
    page = phraselens.report([near], "album", store=tmp_path / "far")
    assert "data:image/webp" in page.html and not page.missing_images


def test_only_new_photos_are_embedded(album, tmp_path, monkeypatch):
    folder, store, _ = album
    shutil.copytree(store, tmp_path / "own")
    copy = write_collection(shutil.copytree(folder, tmp_path / "more"), [("red-0", "red")])
    (copy / "broken.jpg").write_bytes(b"<html>")
    embedded, embed = [], type(phraselens.open_embedder()).embed
    monkeypatch.setattr(
        type(phraselens.open_embedder()), "embed", lambda self, x: embed(self, (embedded.append(p) or p for p in x))
    )
    report = phraselens.index(copy, "more", by_content=True, store=tmp_path / "own")
    assert (report.kind, report.images, len(embedded)) == ("content", 13, 2) and "broken.jpg" in report.skipped[0]


def test_the_vector_index_finds_the_exact_neighbours(tmp_path, monkeypatch):
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(40, 512))[chance.integers(40, size=3000)] + chance.normal(size=(3000, 512))
    queries = (rows[:50] + chance.normal(size=(50, 512))).astype("float32")
    exact = np.argsort(-queries @ rows.astype("float16").T.astype("float32"))[:, :5]
    for limit in (10_000, 1000):
        monkeypatch.setattr(vectors, "EXACT_UP_TO", limit)
        vectors.write_vectors(tmp_path, rows)
        assert (tmp_path / "vectors.faiss").exists() == (limit == 1000)
        assert (vectors.Vectors(tmp_path).nearest(queries, 5)[0] == exact).mean() >= (1 if limit > 3000 else 0.95)


def test_a_corpus_lifts_its_own_terms(tmp_path, store):
    openings = ["Check the", "We replaced a", "Never open any", "Oil each", "This is our", "They sell one"]
    endings = ["today", "before use", "and wait", "by hand", "if it leaks", "at night"]
    others = [f"{a} {thing} {b}." for a in openings for b in endings for thing in ("pump", "door", "old hose")]
    own = [f"{a} slow bleed {b}." for a, b in zip(openings * 2, endings[::-1] + endings, strict=True)]
    (path := tmp_path / "manual.txt").write_text(" ".join(others) + "\n" + "\n".join(own))
    report = phraselens.index(path, "manual", store=store)
    assert (report.kind, report.captions) == ("corpus", 120)
    phraselens.pack(tmp_path / "a.pack", "manual", models=[], clip_models=[], store=store)
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    sentence = "Then a slow bleed was seen near the left side."
    for where in (store, tmp_path / "far"):
        [concept] = Extractor("manual", store=where)(sentence).concepts
        assert (concept.text, concept.images) == ("slow bleed", ()) and concept.parts["corpus"] > 0
    with pytest.raises(UsageError, match="pictures"):
        by_paper("manual", store=store)
    path.write_text("Another text.")
    assert phraselens.info(store)["collections"]["manual"]["up_to_date"] is False


def test_a_later_source_is_asked_only_for_what_is_lacking(street, store, service, tmp_path):
    service.catalogue |= {"fire hydrant": ["blue-7"], "a lake": ["blue-8", "blue-0"], "big mac": ["red-8"]}
    options = {"model": ColourLabeler(), "web": WebOptions(service.url, rate=0)}
    text = "Fire hydrant, a lake, Big Mac"
    result = by_paper(["street", "commons"], store=store, **options)(text, top=None)
    assert {concept.text: ([*concept.sources], concept.images[0]) for concept in result.concepts} == {
        "Fire hydrant": (["street"] * 5, sha("red-0")),
        "a lake": (["street", "commons"], sha("blue-0")),
        "Big Mac": (["commons"], sha("red-8")),
    }
    assert "fire hydrant" not in [search.query for search in phraselens.open_source("commons", store).table]
    sources = [phraselens.open_source(name, store, web=options["web"]) for name in ("street", "commons")]
    assert phraselens.plan_fetch([text], sources, scorers=["paper"]).most == []
    models = {"models": [], "clip_models": []}
    phraselens.pack(
        tmp_path / "a.pack", ["street", "commons"], sentences=[text], scorers=["paper"], store=store, **models
    )
    phraselens.unpack(tmp_path / "a.pack", store=tmp_path / "far")
    assert by_paper(["street", "commons"], store=tmp_path / "far", offline=True, **options)(text, top=None) == result


def test_a_failure_is_not_covered_by_a_later_source(street, store, tmp_path):
    phraselens.index(write_collection(tmp_path / "other", [("blue-5", "a lake")]), "other", store=store)
    (street / "blue-0.jpg").unlink()
    assert isinstance(Workspace(store).source(["street", "other"]).search(["a lake"], 5)[0], Failure)


def test_info_tells_what_is_up_to_date_and_remove_spares_the_files(street, store):
    def about():
        return lines(run("info"))[0]["collections"].get("street")

    (street / "results.jsonl").touch()
    assert about().items() >= {"kind": "captions", "images": 8, "up_to_date": True}.items()
    shutil.copy(street / "red-0.jpg", street / "new.jpg")
    assert about()["up_to_date"] is False
    before = sorted(street.iterdir())
    assert "Did you mean street?" in run("remove", "stret", status=2).stderr
    run("remove", "street")
    assert about() is None and sorted(street.iterdir()) == before and not list(store.path.glob("collections/street*"))


def test_remove_keeps_the_stored_images_that_another_source_has(street, store, service, tmp_path):
    service.catalogue["big mac"] = ["red-0", "red-8"]
    phraselens.pack(tmp_path / "a.pack", "street", models=[], clip_models=[], store=store)
    far = phraselens.Store(tmp_path / "far")
    phraselens.unpack(tmp_path / "a.pack", store=far)
    phraselens.open_source("commons", far, web=WebOptions(service.url, rate=0)).search(["big mac"], 5)
    phraselens.remove("street", store=far)
    assert {path.name for path in far.path.glob("images/*/*")} == {sha("red-0"), sha("red-8")}
    phraselens.remove("commons", store=far)
    assert not list(far.path.glob("images/*/*")) and not far.count("searches")
