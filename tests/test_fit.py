"""Fitting the fused scorer, and its file."""

import itertools
import json
import random
import re
import shutil

import pytest
import torch
from safetensors.torch import save_file

import phraselens
from helpers import ColourLabeler, lines, run, write_collection
from phraselens import Extractor, FusedScorer, Gold, Sentence, SpanRules, UsageError
from phraselens.training.folds import even_folds
from test_extract import texts
from test_fused import check_offsets

VERBS = ["walked", "spoke", "ran", "sang", "worked", "waited", "drove", "left", "ate", "wrote"]
MANNERS = ["slowly", "quietly", "quickly", "happily", "badly", "calmly", "loudly", "gently"]
SUBJECTS = ["Anna Smith", "The bus driver", "My old friend", "A police officer", "She"]
ENDINGS = ["near the fire hydrant", "in New York", "all day", "at the train station"]


def manner_marks():
    """A new kind of concept: a verb and its adverb, with the name marked wrong."""
    chance, marks = random.Random(0), []
    for verb, manner in itertools.product(VERBS, MANNERS):
        subject = chance.choice(SUBJECTS)
        text, start = f"{subject} {verb} {manner} {chance.choice(ENDINGS)}.", len(subject) + 1
        marks.append(Gold(Sentence(text), [(start, start + len(f"{verb} {manner}"))], [(0, len(subject))]))
    chance.shuffle(marks)
    return marks


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    marks = ({"text": x.sentence.text, "gold": x.spans, "wrong": x.wrong} for x in manner_marks()[:40])
    (folder / "marks.jsonl").write_text("\n".join(map(json.dumps, marks)))
    path = folder / "mine.safetensors"
    return path, lines(run("fit", folder / "marks.jsonl", "-o", path, "--format", "jsonl", "--store", folder))


def test_marks_teach_a_new_kind_of_concept(fitted):
    path, (before, after) = fitted
    assert before["exact"]["value"] < 0.2 and after["exact"]["value"] > 0.9
    [unseen] = phraselens.evaluate(manner_marks()[40:], Extractor(scorer=str(path)), baselines=False)
    assert unseen.figures["exact"].value > 0.9
    [result] = lines(run("extract", "Barack Obama smiled warmly today.", "--scorer", path))
    assert result["concepts"][0]["text"] == "smiled warmly"


def test_with_a_source_the_pictures_are_fitted_too(tmp_path, store):
    """The text cannot tell which of two things is meant. Only the captions can."""
    chance = random.Random(0)
    adjectives, nouns = ["red", "old", "big", "wet", "tall", "soft"], ["hat", "car", "dog", "box", "tree", "cup", "bed"]
    things = [f"{adjective} {noun}" for adjective in adjectives for noun in nouns]
    chance.shuffle(things)
    shown, others = things[:21], things[21:]
    captions = [(f"red-{n % 3}", thing) for n, thing in enumerate(shown * 2)] + [
        (f"blue-{n}", "a lake") for n in range(3000)
    ]
    phraselens.index(write_collection(tmp_path / "own", captions), "own", store=store)
    gold = []
    for thing, other in zip(shown, others, strict=True):
        text = "I saw a {} and a {}.".format(*chance.sample([thing, other], 2))
        gold.append(Gold(Sentence(text), [(text.index(thing), text.index(thing) + len(thing))]))
    *_, by_text = phraselens.fit(gold, tmp_path / "text", Extractor(store=store))
    *_, with_pictures = phraselens.fit(gold, tmp_path / "both", Extractor("own", model=ColourLabeler(), store=store))
    assert with_pictures.figures["exact"].value > by_text.figures["exact"].value + 0.2
    assert list(FusedScorer(weights=tmp_path / "both").fitted.pictures) == ["with_counts"]


def test_marks_that_are_all_wrong_teach_too(tmp_path):
    names = ["Anna Smith", "John Miller", "Maria Lopez", "Peter Brown", "Susan Clark", "David Jones"]
    phraselens.fit([Gold(Sentence(f"I met {name} today."), [], [(6, 6 + len(name))]) for name in names], tmp_path / "a")
    assert Extractor(scorer=str(tmp_path / "a"))("I met Laura Wilson today.").status == "none"


def flipped(data):
    return data[:-100] + bytes([data[-100] ^ 1]) + data[-99:]


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path, data: path.write_bytes(data[:-50]), "damaged"),
        (lambda path, data: path.write_bytes(flipped(data)), "checksum"),
        (lambda path, data: path.write_bytes(data.replace(b'format\\": 2', b'format\\": 9')), "format 9"),
        (lambda path, data: torch.save({"a": torch.ones(1)}, path), "not a scorer"),
        (lambda path, data: save_file({"a": torch.ones(1)}, path), "other model"),
        (
            lambda path, data: path.write_bytes(re.sub(rb'(vocabulary\\": \\").', rb"\1x", data, count=1)),
            "another version",
        ),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(fitted, tmp_path, harm, cause):
    harm(path := tmp_path / "bad", fitted[0].read_bytes())
    with pytest.raises(UsageError, match=cause):
        Extractor(scorer=str(path))("a b")


def test_typed_gold_teaches_the_users_own_kinds(tmp_path):
    things = {
        "PART": ["brake", "clutch", "mirror", "battery", "wiper", "radiator", "bumper", "gearbox", "axle", "pedal"],
        "MAKE": ["Toyota", "Ford", "Honda", "Volvo", "Fiat", "Nissan", "Renault", "Audi", "Skoda", "Kia"],
    }
    frames = ["The {} of my {} broke", "A new {} for the {} arrived", "We fixed the {} on his {}"]
    blocks = []
    for frame, (part, make) in itertools.product(frames, zip(*things.values(), strict=True)):
        tags = {part: "B-PART", make: "B-MAKE"}
        blocks.append("".join(f"{word} {tags.get(word, 'O')}\n" for word in frame.format(part, make).split()))
    (gold := tmp_path / "gold.conll").write_text("\n".join(blocks))
    run("fit", gold, "-o", scorer := tmp_path / "cars.safetensors")

    extractor = Extractor(scorer=str(scorer))
    found = {(x.text, x.kind, x.proper) for x in extractor("Her Subaru needs another headlight.").concepts}
    assert found == {("Subaru", "MAKE", True), ("headlight", "PART", False)}
    assert texts(extractor("Her Subaru needs another headlight.", kinds=["PART"])) == ["headlight"]
    with pytest.raises(UsageError, match="Use MAKE, PART"):
        extractor("a b", kinds=["object"])


def test_a_few_types_add_to_the_built_in_kinds(tmp_path):
    gold = []
    for part, city in itertools.product(["brake", "clutch", "wiper", "axle"], ["Paris", "Rome", "Oslo"]):
        text = f"The {part} broke in {city}"
        of_part, of_city = (4, 4 + len(part)), (text.index(city), len(text))
        gold.append(Gold(Sentence(text), [of_part, of_city], types={of_part: "PART"}))
    phraselens.fit(gold, tmp_path / "a")
    concepts = Extractor(scorer=str(tmp_path / "a"))("The gearbox broke in Berlin").concepts
    assert {x.text: x.kind for x in concepts} == {"gearbox": "PART", "Berlin": "place"}


def test_gold_without_types_keeps_the_kinds_and_teaches_edges_inside_words(tmp_path, caplog):
    """Here the particle belongs to the answer, against what the network had learned."""
    places = ["서울", "부산", "대구", "인천", "광주", "제주", "수원", "전주"]
    frames = ["{} 살아요.", "우리는 {} 만났다.", "어제 {} 왔어요."]
    texts_and_answers = [(frame.format(f"{place}에서"), f"{place}에서") for place in places for frame in frames]
    gold = [Gold(Sentence(text), [(text.index(x), text.index(x) + len(x))]) for text, x in texts_and_answers]
    phraselens.fit(gold, tmp_path / "a")
    [before], [after] = (
        Extractor(scorer=x)("우리는 대전에서 일해요.").concepts for x in ("fused", str(tmp_path / "a"))
    )
    assert (before.text, after.text, after.kind) == ("대전", "대전에서", "place")


@pytest.mark.parametrize(("encoder", "other"), [("clip", "multilingual"), ("multilingual", "clip")])
def test_a_scorer_for_a_downloaded_encoder(encoder, other, tmp_path):
    scorer = str(tmp_path / "mine.safetensors")
    [after] = phraselens.fit(manner_marks()[:40], scorer, Extractor(text_model=encoder))
    assert after.figures["exact"].value > 0.8
    check_offsets(Extractor(scorer=scorer), ["Ein ﬁsh ℅ \ud800 İz", "犬と消火栓がある", "", "a\x00b c"])
    with pytest.raises(UsageError, match="another encoder"):
        Extractor(scorer=scorer, text_model=other)("a b")

    bare = {"PHRASELENS_STORE": tmp_path / "far", "HF_HUB_CACHE": tmp_path / "empty"}
    extract = ["extract", "She sang loudly today.", "--scorer", scorer, "--offline"]
    assert "pack" in run(*extract, env=bare, status=1).stderr
    run("pack", tmp_path / "a.pack", "--text-model", encoder)
    run("unpack", tmp_path / "a.pack", env=bare)
    assert run(*extract, env=bare).stdout == run(*extract).stdout
    (tmp_path / "a.pack").unlink()
    shutil.rmtree(tmp_path / "far")


def test_what_cannot_be_fitted_says_why_and_loses_nothing(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    too_long = [Gold(Sentence(f"a b c d e f g h i {verb}"), [(0, 17)]) for verb in VERBS]
    for gold, path, cause in (
        (manner_marks(), notes, "not a scorer"),
        (manner_marks()[:3], tmp_path / "a", "at least 5"),
        (too_long, tmp_path / "a", "1 to 8 words"),
    ):
        with pytest.raises(UsageError, match=cause):
            phraselens.fit(gold, path)
    assert notes.read_text() == "mine" and not (tmp_path / "a").exists()


def test_folds_are_even_and_keep_an_expression_together():
    gold = [Gold(Sentence(f"{verb} {noun}"), [(0, len(verb))]) for verb in VERBS for noun in "ab"]
    folds = even_folds(gold)
    assert folds[::2] == folds[1::2] and sorted(folds) == sorted([*range(5)] * 4)
    assert sorted(even_folds([Gold(Sentence(f"a {n}"), [(0, 1)]) for n in range(5)])) == [*range(5)]


def test_all_the_gold_that_is_left_out_is_reported(tmp_path, caplog):
    usable = [item for item in manner_marks() if not item.sentence.text.startswith("She")][:6]
    repeated = usable[0].sentence.text
    unusable = {
        "repeated later": Gold(Sentence(repeated, "first try"), [(0, len(repeated.split()[0]))]),
        "too short": Gold(Sentence("Toyota", "one word"), [(0, 6)]),
        "longer than the limit": Gold(Sentence("a b " * 30_000, "huge"), [(0, 3)]),
        "fewer than 2 words": Gold(Sentence("We saw Paris.", "name"), [(7, 12)]),
        "more than 8 words": Gold(Sentence("a b c d e f g h i", "long"), [(0, 17)]),
        "across the end": Gold(Sentence("It was hot. Dog days came.", "across"), [], [(7, 15)]),
        "both right and wrong": Gold(Sentence("I ate a Big Mac.", "torn"), [(8, 15)], [(8, 15)]),
        "no word": Gold(Sentence("We met -- and left.", "dashes"), [(7, 9)]),
    }
    *_, after = phraselens.fit([*unusable.values(), *usable, usable[1]], tmp_path / "a", Extractor(rules=SpanRules(2)))
    assert len(after.gold) == 11 and len(caplog.messages) == len(unusable)
    for cause, item in unusable.items():
        [message] = [message for message in caplog.messages if cause in message]
        assert ": 1. The first" in message and f"id {item.sentence.id}" in message


def test_nothing_is_fitted_on_failed_searches_and_the_folds_share_one_budget(service, store, tmp_path):
    web = phraselens.WebOptions(service.url, rate=0, max_queries=3)
    with pytest.raises(phraselens.PhraselensError, match="Nothing was fitted"):
        phraselens.fit(manner_marks()[:10], tmp_path / "a", Extractor("commons", web=web, store=store))
    assert len(service.searches) == 3 and not (tmp_path / "a").exists()
