import json
import shutil

import pytest

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, lines, run
from services import picture


def v3(image, *classes, classifier="default"):
    entries = [{"class": name, "score": score} for name, score in classes]
    return {"image": image, "classifiers": [{"classifier_id": classifier, "name": classifier, "classes": entries}]}


def write(path, *images):
    path.write_text(json.dumps({"images": images}))
    return path


def folder_of(tmp_path, *names):
    for number, name in enumerate(names):
        (path := tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture(f"red-{number}"))
    return tmp_path / "images"


def outcomes(folder, replies):
    return [
        (image.error and "error") or (image.label and image.label.name)
        for image in phraselens.label(folder, model=f"watson:{replies}")
    ]


def test_side_files_and_the_top_class(tmp_path):
    folder = folder_of(tmp_path, *(f"{name}.jpg" for name in "abcdef"))
    write(
        folder / "a.jpg.ibm.json",
        v3("other.jpg", ("pug", 0.7), ("dog", 0.8), ("animal", 0.8), ("ash grey color", 0.99)),
    )
    write(
        folder / "b.json",
        {"image": "b.jpg", "scores": [{"name": "Red_Color", "score": 0.9}, {"name": "Meeting", "score": 0.5}]},
    )
    write(folder / "c.jpg.json", {"image": "c.jpg", "error": {"description": "too large"}})
    write(folder / "d.jpg.json", v3("d.jpg"))
    write(folder / "e.jpg.json", v3("e.jpg", ("pizza", 0.9), classifier="food"))
    assert outcomes(folder, folder) == ["dog", "Meeting", None, None, None, None]
    assert next(phraselens.label(folder, model=f"watson:{folder}")).label.tied == ("animal",)


def test_the_longest_unique_suffix(tmp_path):
    folder = folder_of(tmp_path, "cats/1.jpg", "cats/2.jpg", "cats/3.jpg", "dogs/1.jpg", "dogs/2.jpg")
    replies = [v3("C:\\old\\cats\\1.jpg", ("cat", 1)), v3("2.jpg", ("either", 1)), v3("old/3.jpg", ("kitten", 1))]
    assert outcomes(folder, write(tmp_path / "all.json", *replies)) == ["cat", "error", "kitten", None, "error"]


def test_extract_replays_and_penalises_by_name(street, tmp_path):
    names = ["device", "device", "laptop", "map"]
    replies = write(tmp_path / "all.json", *(v3(f"red-{n}.jpg", (name, 1)) for n, name in enumerate(names)))
    done = run("extract", "fire hydrant", "--source", "street", "--model", f"watson:{replies}", "--explain")
    [span] = lines(done)[0]["spans"]
    assert (span["labels"], span["x1"], span["penalty"]) == ([*names, None], -1, 1)
    assert "4 of 8 images matched" in done.stderr
    assert lines(run("score", "-i", "-", "--model", f"watson:{replies}", stdin=json.dumps(span))) == [span]


def test_watson_output_is_read_back_and_compared(photos, tmp_path):
    model = f"{SMALL_MODEL}+broad"
    run("label", photos, "--model", model, "--format", "watson", "-o", replies := tmp_path / "out.json")
    reply = json.loads(replies.read_text())
    assert reply["images_processed"] == 12
    assert reply["images"][0]["classifiers"][0]["classes"][0]["type_hierarchy"] == "/animal/mammal/feline"
    done = run(
        "compare", photos, "--model", f"watson:{replies}", "--model", model, "--model", SMALL_MODEL, "--format", "json"
    )
    _, same, fine, constant = json.loads(done.stdout)
    assert same["rand_index"]["value"] == same["top_1"]["value"] == 1
    assert fine["top_1"]["value"] < 0.6 < fine["through_ancestors"]["value"]
    assert constant["rand_index"]["value"] == 0 and fine["images_a_second"] > 0 and same["images_a_second"] is None


def test_comparison_figures(tmp_path):
    folder = folder_of(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    replies = [v3("a.jpg", ("red", 1)), v3("b.jpg", ("pink", 1), ("red", 1)), v3("c.jpg", ("map", 1))]
    labelers = {
        "watson": phraselens.open_labeler(f"watson:{write(tmp_path / 'all.json', *replies)}"),
        "own": ColourLabeler(),
    }
    comparison = phraselens.compare_labelers([folder], labelers)
    watson, own, _ = comparison.rows
    assert (own["images"], watson["noisy"]) == (3, 1)
    assert [own[name].value for name in ("top_1", "any_tied")] == pytest.approx([1 / 3, 2 / 3], abs=1e-4)
    assert list(comparison.disagreements()) == [{"path": str(folder / "c.jpg"), "watson": "map", "own": "red"}]


def test_a_successor_learns_watsons_words(photos, tmp_path, store, monkeypatch):
    monkeypatch.setattr("phraselens.workspace.WATSON_WORDS_MODEL", f"{SMALL_MODEL}+broad")
    (archive := tmp_path / "archive").mkdir()
    for name, word in (("chelsea-0", "mouser"), ("chelsea-1", "mouser"), ("coffee-0", "brew"), ("page-0", "folio")):
        shutil.copy(photos / f"{name}.jpg", archive)
        reply = {"images": [{"image": f"sent/{name}.jpg", "scores": [{"name": word, "score": 0.9}]}]}
        (archive / f"{'loose' if word == 'brew' else name}.json").write_text(json.dumps(reply))
    model, new = f"watson-like:{archive}", [photos / f"{name}-2.jpg" for name in ("chelsea", "coffee", "rocket")]
    [broad] = phraselens.label(new[2], model=f"{SMALL_MODEL}+broad", store=store)
    cat, coffee, rocket = ([y.name for y in x.top] for x in phraselens.label(*new, model=model, top=2, store=store))
    assert (cat[0], rocket[0]) == ("mouser", broad.label.name)
    assert set(coffee) == {"brew", "food"}  # one recorded image is a match for a sure broad label, and no more
    assert [x.label.name for x in phraselens.label(archive, model=model, store=store)][2:] == ["brew", "folio"]
    shutil.copy(new[0], archive)
    shutil.copy(archive / "chelsea-0.json", archive / "chelsea-2.json")
    rows = phraselens.compare_labelers([archive], {"Watson": f"watson:{archive}", "like": model}, store=store).rows
    assert 0 < rows[1]["any_tied"].value <= 0.6 and rows[1]["images_a_second"]  # only the cats have others to vote
