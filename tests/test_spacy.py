import pytest
import spacy

from helpers import python
from phraselens import PhraselensError


def test_the_entry_point_finds_concepts_by_sentence(sample_store):
    code = """if True:
        import sys, spacy
        nlp = spacy.blank("en")
        nlp.add_pipe("phraselens", config={"source": "sample", "store": sys.argv[1], "scorer": "paper"})
        for doc in nlp.pipe(["😀 My tabby cat sleeps. The coffee cup fell.", "", "Zzz"], batch_size=2):
            print([(span.text, span.label_, span._.concept_score) for span in doc.spans["concepts"]])"""
    assert python(code, sample_store).splitlines() == [
        "[('tabby cat', 'CONCEPT', 1.0), ('coffee cup', 'CONCEPT', 1.0)]",
        "[]",
        "[]",
    ]


def test_it_needs_no_config():
    nlp = spacy.blank("en")
    nlp.add_pipe("phraselens")
    doc = nlp("We flew to Paris with our dog. It is what it is.")
    found = {(span.text, span.label_, span._.concept_proper) for span in doc.spans["concepts"]}
    assert found == {("Paris", "place", True), ("dog", "animal", False)}


def test_a_failed_search_is_not_silent(service):
    def pipeline(strict):
        nlp = spacy.blank("en")
        nlp.add_pipe("sentencizer")
        nlp.add_pipe(
            "phraselens", config={"source": "commons", "endpoint": service.url, "offline": True, "strict": strict}
        )
        return nlp

    with pytest.raises(PhraselensError, match="fetch"):
        pipeline(True)("Big Mac")
    assert len(pipeline(False)("Big Mac").spans["concepts"].attrs["problems"]) == 1


def test_several_processes_after_the_parent_has_run(street):
    code = """if True:
        import signal, spacy
        signal.alarm(200)
        nlp = spacy.blank("en")
        nlp.add_pipe("phraselens", config={"source": "street", "model": "resnet18.a1_in1k"})
        nlp("We read the morning paper.")
        for doc in nlp.pipe(["I see a fire hydrant."] * 4, n_process=2, batch_size=1):
            print([(span.text, len(span._.concept_labels)) for span in doc.spans["concepts"]])"""
    assert python(code).splitlines() == ["[('fire hydrant', 5)]"] * 4
