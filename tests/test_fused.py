"""The default scorer, with its shipped weights."""

import json
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import phraselens
from helpers import ColourLabeler, lines, run
from phraselens import Extractor, Runtime, Sentence, SpanRules, UsageError, WebOptions
from phraselens.defaults import CLIP_MODEL
from phraselens.workspace import Workspace
from test_extract import Everything, texts
from test_text import ANY_TEXT

ANSWERS = {
    "We drove over the golden gate bridge.": "golden gate bridge",
    "WE DROVE OVER THE GOLDEN GATE BRIDGE": "GOLDEN GATE BRIDGE",
    "I bought two tennis rackets.": "tennis rackets",
    "Last night we played Ray Charles records.": "Ray Charles",
    "Gestern haben wir das Brandenburger Tor gesehen.": "Brandenburger Tor",
    "Вчера мы долго говорили с Анной Петровой.": "Анной Петровой",
    "Ayer comimos con unos amigos en la Plaza Mayor.": "Plaza Mayor",
}
SPANISH = [*ANSWERS][-1]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Extractor(store=tmp_path_factory.mktemp("plain"))


def test_the_best_span_of_several_words(plain):
    results = Extractor(store=plain.store, rules=SpanRules(min_words=2)).extract(ANSWERS, top=1)
    assert {result.text: texts(result) for result in results} == {text: [answer] for text, answer in ANSWERS.items()}


def test_nothing_to_find(plain):
    results = plain.extract(["It is what it is.", "She said that they would not be there.", "", "Hello", "?!"])
    assert [(result.status, result.concepts) for result in results] == [("none", [])] * 5


def test_all_needs_no_threshold_and_the_stages_add_up(plain):
    result = plain("Barack Obama dropped his credit card and then he left.", top=None, explain=True)
    assert texts(result) == ["Barack Obama", "credit card"]
    for span in result.spans:
        assert list(span.parts) == ["words", "phrases", "pictures"]
        assert span.score == pytest.approx(1 / (1 + math.exp(-sum(span.parts.values()))), rel=1e-4)
    too_high = plain(result.text, min_score=1.1)
    assert (too_high.status, too_high.concepts) == ("ok", [])


def test_a_long_text_keeps_every_concept(plain):
    names = texts(plain("We met Barack Obama and then left. " * 300, top=None))
    assert names == ["Barack Obama"] * 300
    assert texts(plain("Ayer comimos con unos amigos en la Plaza Mayor. " * 200)).count("Plaza Mayor") == 200
    without_a_stop = texts(plain("we saw a dog and " * 700))
    assert without_a_stop == ["dog"] * 700


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_company_never_changes_an_answer(plain, precision):
    def extractor():
        return Extractor(store=plain.store, runtime=Runtime(precision=precision))

    nouns = ["coffee cup", "bus stop", "old stone wall", "Red Cross", "wet dog", "ice cream van"]
    sentences = [*ANSWERS, *(f"The {one} is near my {other}." for one in nouns for other in nouns)] * 4
    together = extractor().extract(sentences, top=None, explain=True)
    assert together == list(extractor().stream(sentences, top=None, explain=True, chunk_size=1))


@given(st.lists(ANY_TEXT | st.text("서울에서는 והבית وبالسيارة冷蔵庫がน้ำ\u0301\u1109\u1165"), max_size=4))
def test_offsets_hold_for_any_unicode(plain, sentences):
    check_offsets(plain, sentences)


def check_offsets(extractor, sentences):
    for result in extractor.extract(sentences, top=None, min_score=0, explain=True):
        assert all(result.text[span.start : span.end] == span.text != "" for span in result.spans)
        assert "".join(piece for piece, _ in result.pieces()) == result.text


def test_span_rules_and_tokens_hold(plain):
    def spans(sentence, **rules):
        [result] = Extractor(store=plain.store, rules=SpanRules(**rules)).extract([sentence], explain=True)
        return [span.text for span in result.spans]

    assert {
        len(text.split()) for text in spans("We saw Anna Smith at the Golden Gate Bridge.", min_words=2, max_words=2)
    } == {2}
    assert spans("We flew to Paris.")[0] == "Paris"
    assert "Los Angeles" not in spans(Sentence.from_tokens(["a", "Los", "Angeles-based", "firm"]))


def test_phrase_vectors_are_open_clips(plain):
    import open_clip

    phrases, states = ["golden gate", "golden gate bridge", "crème brûlée 42"], []
    model = open_clip.create_model(f"hf-hub:{CLIP_MODEL}").eval()
    model.transformer.resblocks[3].register_forward_hook(lambda _, __, output: states.append(output))
    with torch.no_grad():
        model.encode_text(tokens := open_clip.tokenize(phrases))
    stock = torch.nn.functional.layer_norm(states[0][range(3), tokens.argmax(dim=1)], [512])
    ours = Workspace(plain.store, Runtime(precision="fp32")).text_encoder(CLIP_MODEL).phrase_vectors(phrases)
    assert torch.allclose(ours.float(), stock, atol=0.01)


def test_pictures_rescore_and_are_not_required(plain, sample_store):
    sentence = "My tabby cat ate a Big Mac."
    alone = {span.text: span for span in plain(sentence, explain=True).spans}
    result = Extractor("sample", store=sample_store)(sentence, top=None)
    mac, cat = sorted(result.concepts, key=lambda concept: concept.text)
    assert (mac.text, mac.score, mac.images, mac.paper_score) == ("Big Mac", alone["Big Mac"].score, (), None)
    assert (cat.text, cat.labels, len(cat.images), cat.paper_score) == ("tabby cat", ["Egyptian cat"] * 5, 5, 1)
    assert cat.score != alone["tabby cat"].score
    assert phraselens.Result.from_dict(result.to_dict()).to_dict() == result.to_dict()


def test_a_source_with_pictures_of_everything_invents_nothing(plain):
    extractor = Extractor(Everything(), model=ColourLabeler(), store=plain.store)
    assert [extractor(text).status for text in ("It is what it is.", "I ate a Big Mac.")] == ["none", "ok"]
    assert extractor("I ate a Big Mac.").concepts[0].score == pytest.approx(
        plain("I ate a Big Mac.").concepts[0].score, abs=0.1
    )


def test_a_failed_search_is_incomplete(plain):
    result = Extractor(Everything(failing=["big mac"]), model=ColourLabeler(), store=plain.store)("I ate a Big Mac.")
    assert (result.status, texts(result)) == ("incomplete", ["Big Mac"])


def test_fetch_gets_just_what_extract_needs(service, store):
    service.catalogue["golden gate bridge"] = ["red-0", "red-1"]
    sentences, web = [*ANSWERS, "It is what it is."], WebOptions(service.url, rate=0)
    source = phraselens.open_source("commons", store, web=web)
    plan = phraselens.plan_fetch(sentences, source)
    phraselens.fetch(sentences, source)
    assert service.searches == plan.fewest == plan.most
    source.offline = True
    results = Extractor(source, model=ColourLabeler(), store=store).extract(sentences, explain=True)
    assert {span.text.casefold() for result in results for span in result.spans} == set(service.searches)
    assert [result.status for result in results] == ["ok"] * 7 + ["none"]
    assert results[0].concepts[0].labels == ["red"] * 2


def test_labels_imply_the_papers_scorer(street, store, tmp_path):
    (replies := tmp_path / "replies.json").write_text(json.dumps({"images": [{"image": "red-0.jpg"}]}))
    assert type(Extractor("street", model=f"watson:{replies}", store=store).scorer) is phraselens.PaperScorer
    with pytest.raises(UsageError, match="`source`"):
        Extractor(model=f"watson:{replies}", store=store)
    extractors = {name: Extractor("street", model=ColourLabeler(), store=store) for name in "ab"}
    assert phraselens.compare_runs(["fire hydrant"], extractors).results["a"][0].spans[0].parts["x1"] == 0


def test_it_needs_no_download_and_no_pack(tmp_path):
    bare = {"PHRASELENS_STORE": tmp_path / "far", "HF_HUB_CACHE": tmp_path / "empty"}
    results = lines(run("extract", "I ate a Big Mac.", SPANISH, "--offline", env=bare))
    found = [{concept["text"] for concept in result["concepts"]} for result in results]
    assert found == [{"Big Mac"}, {"amigos", "Plaza Mayor"}]


def test_an_encoder_needs_a_scorer_of_its_own():
    assert "Leave out --text-model" in run("extract", "a dog", "--text-model", "clip", status=2).stderr


def test_pictures_leave_a_single_word_its_score(plain):
    [alone] = plain("I see a dog.").concepts
    [pictured] = Extractor(Everything(), model=ColourLabeler(), store=plain.store)("I see a dog.").concepts
    assert pictured.images and (pictured.text, pictured.score) == ("dog", alone.score)


def test_coverage(street, plain):
    sentences = ["I see a fire hydrant.", "I ate a Big Mac.", "We saw Barack Obama.", "I want a Big Mac.", "It is."]
    [found] = lines(run("coverage", *sentences, "--source", "street", "--lacking", 1))
    assert found == {"concepts": 4, "with_pictures": 1, "share": 0.25, "lacking": [{"concept": "Big Mac", "count": 2}]}
    failing = phraselens.coverage(sentences, Everything(failing=["big mac"], empty=["barack obama"]), plain)
    assert (failing.concepts, failing.share, len(failing.problems)) == (2, 0.5, 1)


def test_coverage_opens_its_source_with_the_extractors_settings(service, store):
    service.catalogue["big mac"] = ["red-0"]
    web = WebOptions(service.url, rate=0)
    offline = phraselens.coverage(["I ate a Big Mac."], "commons", Extractor(store=store, web=web, offline=True))
    assert service.url in offline.problems[0] and not service.requests
    online = phraselens.coverage(["I ate a Big Mac."], "commons", Extractor(store=store, web=web))
    assert online.share == 1 and service.searches == ["big mac"]


def test_evaluate_needs_no_source(tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text('{"text": "I ate a Big Mac.", "gold": [[8, 15]]}')
    fused, chance = lines(run("evaluate", gold, "--format", "jsonl"))
    assert (fused["scorer"], fused["exact"]["value"], chance["scorer"]) == ("fused", 1, "random")
