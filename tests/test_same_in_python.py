"""Python gives what the command line gives."""

import json
from types import SimpleNamespace

import pytest
import spacy

import phraselens
from helpers import SMALL_MODEL, ColourLabeler, by_paper, lines, python, run
from phraselens import Extractor, Gold, Sentence, TermTagger, UsageError, WebOptions

SENTENCES = ["I ate a Big Mac with hot sauce.", "It is what it is."]
FORBID_SOCKETS = """if True:
    import os, sys
    forbidden = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
    sys.addaudithook(lambda event, _: event in forbidden and os._exit(9))
"""


def commons(service, store, **options):
    return phraselens.open_source("commons", store, web=WebOptions(service.url, rate=0, **options))


@pytest.mark.parametrize("name", ["r.csv", "r.conll", "r.csv.gz", "r.json", "r.parquet"])
def test_results_are_saved_in_the_format_of_the_suffix(tmp_path, name):
    (terms := tmp_path / "terms.txt").write_text("Big Mac\n")
    run("extract", *SENTENCES, "--terms", terms, "-o", by_command := tmp_path / name)
    phraselens.extract(SENTENCES, TermTagger(terms)).save(in_python := tmp_path / f"python-{name}")
    assert in_python.read_bytes() == by_command.read_bytes()


def test_labels_are_saved_in_the_format_of_the_suffix(street, store, tmp_path):
    phraselens.label(street, model=ColourLabeler(), store=store).save(path := tmp_path / "labels.csv")
    assert path.read_text().startswith("path,sha256,label,")


@pytest.mark.parametrize(("name", "form", "cause"), [("r.tsv", None, "cannot write .tsv"), ("r", "xml", "Unknown")])
def test_a_format_that_cannot_be_written_is_refused(tmp_path, name, form, cause):
    with pytest.raises(UsageError, match=cause):
        phraselens.extract(SENTENCES, TermTagger(["Big Mac"])).save(tmp_path / name, form)
    assert not (tmp_path / name).exists()


def test_saving_never_replaces_what_the_job_reads(tmp_path):
    (path := tmp_path / "sentences.txt").write_text("A Big Mac\n")
    with pytest.raises(UsageError, match="would replace an input"):
        phraselens.extract(phraselens.read_sentences(path), TermTagger(["Big Mac"])).save(path)
    assert path.read_text() == "A Big Mac\n"


@pytest.mark.parametrize(("contact", "sent"), [(None, "lab@example.org"), ("me@example.org", "me@example.org")])
def test_the_contact_comes_from_the_environment(service, store, monkeypatch, contact, sent):
    monkeypatch.setenv("PHRASELENS_CONTACT", "lab@example.org")
    commons(service, store, contact=contact).search(["big mac"], 1)
    assert [headers["User-Agent"].split()[1] for _, headers, _ in service.requests] == [f"({sent})"]


def test_a_download_sends_no_telemetry_and_leaves_the_hub_client_as_it_was(service, tmp_path):
    code = """if True:
        import contextlib, huggingface_hub, phraselens
        with contextlib.suppress(phraselens.ModelError):
            phraselens.Extractor("sample")("A tabby cat.")
        print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)"""
    service.faults["*"] = [(404,)] * 20
    stand_in = {"HF_ENDPOINT": service.url, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    unset = dict.fromkeys(["HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"], "")
    endless = {"HF_HUB_ETAG_TIMEOUT": str(10**10)}
    assert python(code, env=stand_in | unset | endless) == "False\n"
    assert service.requests
    for path, headers, _ in service.requests:
        agent = {name.lower(): value for name, value in headers.items()}["user-agent"]
        assert path.startswith("/timm/") and "torch" not in agent and "agent/" not in agent


def test_offline_opens_no_socket_even_for_parts_that_were_opened_online(service, street, tmp_path):
    code = """
    import phraselens as p
    web, vocabulary = p.WebOptions(sys.argv[1]), sys.argv[2]
    on_street = {"source": "street", "scorer": "paper"}
    for parts in (
        {"source": "commons", "scorer": "paper"},
        {"source": p.open_source("commons", web=web), "scorer": "paper"},
        {},
        on_street,
        on_street | {"model": p.open_labeler()},
        on_street | {"model": f"clip:{vocabulary}"},
    ):
        try:
            print(p.Extractor(**parts, web=web, offline=True)("a fire hydrant").status)
        except p.ModelError as error:
            print("offline" in str(error))"""
    (vocabulary := tmp_path / "words.txt").write_text("cat\n")
    nothing_cached = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": service.url}
    printed = python(FORBID_SOCKETS + code, service.url, vocabulary, env=nothing_cached)
    assert printed.split() == ["incomplete"] * 2 + ["ok"] + ["True"] * 3  # text alone needs no download


def test_each_call_has_its_own_budget_of_queries(service, store):
    extractor = by_paper(commons(service, store, max_queries=2), model=ColourLabeler(), store=store)
    assert [extractor("a b c d").status for _ in range(2)] == ["incomplete", "none"]
    assert service.searches == ["a b", "b c", "c d"]
    reports = [phraselens.fetch(["e f g h"], extractor.source, scorers=["paper"]) for _ in range(2)]
    assert [(report.queries, report.incomplete) for report in reports] == [(2, 1), (1, 0)]


def test_the_scorers_and_labelers_of_one_call_share_its_budget(service, store):
    extractor = by_paper(commons(service, store, max_queries=2), model=ColourLabeler(), store=store)
    gold = [Gold(Sentence("a b c d e f g h i"), [(0, 3)])]
    phraselens.evaluate(gold, extractor, ["paper", "clip"], baselines=False)
    assert len(service.searches) == 2
    phraselens.compare_runs([gold[0].sentence], {"one": extractor, "other": extractor.with_model(ColourLabeler())})
    assert len(service.searches) == 4


def test_a_wrapped_web_source_keeps_to_its_budget(service, store):
    web = commons(service, store, max_queries=2)
    wrapper = SimpleNamespace(is_remote=True, search=web.search, read=web.read)
    assert by_paper(wrapper, model=ColourLabeler(), store=store)("a b c d e f").status == "incomplete"
    assert len(service.searches) == 2


def test_every_public_name_can_be_imported():
    assert all(getattr(phraselens, name) for name in phraselens.__all__)


def test_fetch_takes_a_source_by_name(service, store):
    report = phraselens.fetch(["a b"], "commons", scorers=["paper"], store=store, web=WebOptions(service.url))
    assert report.queries == 1 and service.searches == ["a b"]


def test_the_spacy_component_takes_the_options_of_spans_and_scores(sample_store):
    def found(text, **config):
        nlp = spacy.blank("en")
        nlp.add_pipe("phraselens", config=config)
        doc = nlp(text)
        return [(span.text, len(span._.concept_labels)) for span in doc.spans["concepts"]]

    assert found("We flew to Paris.", min_words=1) == [("Paris", 0)]
    on_sample = {"source": "sample", "store": str(sample_store)}
    assert found("My tabby cat.", weights=[1, 1, 1], images=3, max_words=2, **on_sample) == [("tabby cat", 3)]


def test_marks_are_counted_unless_a_method_is_named(tmp_path):
    marks = [{"text": SENTENCES[0], "gold": [[8, 15]], "wrong": [[21, 30]]}]
    (path := tmp_path / "marks.jsonl").write_text("\n".join(map(json.dumps, marks)))
    [by_command] = lines(run("evaluate", path, "--format", "jsonl"))
    [counted] = phraselens.evaluate(phraselens.read_gold(path))
    assert counted.to_dict()["precision"].value == by_command["precision"]["value"] == 0.5
    [measured] = phraselens.evaluate(phraselens.read_gold(path), Extractor(), baselines=False)
    assert (measured.figures["recall"].value, measured.figures["precision"].value) == (1, 0.5)  # both are concepts


def test_a_pack_holds_only_the_models_that_are_named(tmp_path):
    [by_command] = lines(run("pack", tmp_path / "a.pack", "--model", SMALL_MODEL))
    in_python = phraselens.pack(tmp_path / "a.pack", models=[SMALL_MODEL])
    assert in_python.models == by_command["models"] == [f"timm/{SMALL_MODEL}"]
