"""A term list from results, and tagging by such a list."""

import csv
import pickle

import openpyxl
import pytest

import phraselens
from helpers import lines, python, run
from phraselens import Concept, Result, Sentence, TermTagger, UsageError


def results(*mentions):
    return [
        Result(Sentence(f"See {text}.", number // 2), "ok", [Concept(text, 4, 4 + len(text), 0.8)])
        for number, text in enumerate(mentions)
    ]


def tagged(tagger, text):
    return [(concept.text, concept.parts["term"]) for concept in tagger(text).concepts]


def test_variants_share_a_row():
    forms = [
        "tennis racket",
        "tennis racket",
        "Tennis Racket",
        "two tennis rackets",
        "tennis-racket",
        "tennis racket's",
    ]
    [term] = phraselens.terms(results(*forms))
    assert (term.term, term.count, term.documents) == ("tennis racket", 6, 3)
    assert sorted(term.variants) == ["Tennis Racket", "tennis racket's", "tennis rackets", "tennis-racket"]
    assert term.mention.text in term.example


@pytest.mark.parametrize(
    ("one", "other", "rows"),
    [
        ("bay leaf", "bay leaves", 1),
        ("field mouse", "field mice", 1),
        ("blue frobnix", "blue frobnixes", 1),
        ("St. Louis", "St Louis", 1),
        ("Parkinson’s disease", "parkinsons disease", 1),
        ("baked beans", "baking beans", 2),
        ("C# book", "C++ book", 2),
        ("Three Mile Island", "Mile Island", 2),
        ("vitamin s", "vitamin", 2),
    ],
)
def test_only_variants_are_merged(one, other, rows):
    assert len(phraselens.terms(results(one, other))) == rows


def test_a_domains_own_terms_come_before_the_merely_frequent():
    found = phraselens.terms(results(*["last year"] * 40, *["high school"] * 20, *["torque wrench"] * 6, "flux gasket"))
    assert [term.term for term in found] == ["torque wrench", "flux gasket", "high school", "last year"]


def said(*pairs):
    """Results from (sentence, concept) pairs."""
    return [
        Result(Sentence(text, number), "ok", [Concept(x, text.index(x), text.index(x) + len(x), 0.9)])
        for number, (text, x) in enumerate(pairs)
    ]


@pytest.mark.parametrize(
    ("frame", "one", "other", "rows"),
    [
        ("Wir haben die {} nicht gesehen.", "Häuser", "Haus", 1),
        ("Wir haben das {} nicht gesehen.", "Eis", "Ei", 2),
        ("No me gustan los {} de la casa.", "paneles solares", "panel solar", 1),
        ("No me gustan las {} de la casa.", "cocinas", "cocina", 1),
        ("Nous ne voyons pas les {} de la ville.", "chevaux", "cheval", 1),
        ("Мы не видели {} и не знаем, что это.", "насосы", "насоса", 1),
        ("मैंने {} को नहीं देखा है।", "जूतों", "जूते", 1),
    ],
)
def test_terms_merge_in_their_own_language(frame, one, other, rows):
    english = [("I have not seen the pump that you want.", "pump")] * 5
    found = phraselens.terms(said(*english, (frame.format(one), one), (frame.format(other), other)))
    assert len(found) == 1 + rows


@pytest.mark.parametrize(
    ("frame", "ordinary", "rare"),
    [
        ("I do not know the {} that you mean.", "people", "gasket"),
        ("Ich kenne die {} nicht, die du meinst.", "Menschen", "Dichtung"),
        ("No conozco la {} que tú dices.", "gente", "arandela"),
        ("私はその{}を知りません。", "人", "冷蔵庫"),
        ("我們不知道這個國家的{}是什麼。", "時間", "渦輪"),
        ("{} için bu çok iyi bir şey değil.", "İnsan", "Conta"),
    ],
)
def test_ordinary_words_do_not_lead_in_any_language(frame, ordinary, rare):
    found = phraselens.terms(said(*[(frame.format(x), x) for x in [ordinary] * 50 + [rare] * 3]))
    assert [term.term for term in found] == [rare, ordinary]


def test_terms_have_kinds_and_can_be_filtered_by_them(tmp_path):
    sentences = ["Our dog barked in Paris.", "Two dogs ate the pizza."]
    run("extract", *sentences, "-o", found := tmp_path / "results.parquet")
    rows = lines(run("terms", found, "--kind", "animal", "--kind", "place"))
    assert {(x["term"], x["count"], x["proper"], x["kind"]) for x in rows} == {
        ("dog", 2, False, "animal"),
        ("Paris", 1, True, "place"),
    }
    assert "organisation" in run("terms", found, "--kind", "organization", status=2).stderr
    with pytest.raises(UsageError, match="no kinds"):
        phraselens.terms(results("dog"), kinds="animal")


def described(*things):
    """Results of (text, proper, kind)."""
    return [
        Result(
            Sentence(f"I know that it is the {text}.", number),
            "ok",
            [Concept(text, 22, 22 + len(text), 0.8, proper=proper, kind=kind)],
        )
        for number, (text, proper, kind) in enumerate(things)
    ]


def test_a_name_stays_apart_from_a_noun_and_from_another_person():
    nouns = [("apple", False, "food"), ("apples", False, "food"), ("window", False, "object")]
    names = [("Apple", True, "organisation"), ("APPLE", True, "organisation"), ("Windows", True, "object")]
    people = [(name, True, "person") for name in ("William", "William's", "Williams")]
    found = phraselens.terms(described(*nouns, *names, *people))
    wanted = {"apple": 2, "window": 1, "Apple": 2, "Windows": 1, "William": 2, "Williams": 1}
    assert {term.term: term.count for term in found} == wanted


def test_a_users_own_kind_may_be_absent_from_the_results(caplog):
    assert phraselens.terms([], kinds="PART") == []
    [term] = phraselens.terms(described(("axle", False, "PART")), kinds=["PART", "TOOL"])
    assert term.term == "axle" and "No concept has the kind 'TOOL'" in caplog.text


def test_exactly_the_listed_terms_are_tagged():
    tagger = TermTagger({"tennis racket": ["bat"], "table tennis racket": [], "C++": [], "McDonald's": []})
    assert tagged(tagger, "TENNIS-RACKETS, a table tennis racket's grip") == [
        ("table tennis racket", "table tennis racket"),
        ("TENNIS-RACKETS", "tennis racket"),
    ]
    assert tagged(tagger, "Two bats, C++ and McDonald’s") == [
        ("bats", "tennis racket"),
        ("C++", "C++"),
        ("McDonald’s", "McDonald's"),
    ]
    assert tagger("I like tennis. Racket sports, tennis, racket and C# or C too").status == "none"


def test_the_list_goes_through_a_spreadsheet_and_needs_no_model(tmp_path):
    found = tmp_path / "results.jsonl"
    phraselens.extract(["A café table", "=Big Macs"], TermTagger(["café table", "Big Mac"])).save(found)
    run("terms", found, "-o", listed := tmp_path / "terms.csv")
    assert listed.read_bytes().startswith("\ufeffterm,count,score,labels,variants,documents,example".encode())
    rows = list(csv.reader(listed.read_text("utf-8-sig").splitlines()))
    assert "'=Big Macs" in (row[6] for row in rows)
    workbook = openpyxl.Workbook()
    for row in [["My terms"], [], *rows, [None, 3]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "terms.xlsx")
    (tmp_path / "german.csv").write_text("sep=;\r\n" + "".join(";".join(row) + "\r\n" for row in rows), "utf-16")
    (tmp_path / "plain.txt").write_text("café table\n\n big mac \n")
    (tmp_path / "column.csv").write_text('café table;;\n"big mac";;\n;;\n')
    for name in ("terms.csv", "terms.xlsx", "german.csv", "plain.txt", "column.csv"):
        assert [text for text, _ in tagged(TermTagger(tmp_path / name), "Café tables, a Big Mac")] == [
            "Café tables",
            "Big Mac",
        ]
    code = """if True:
        import sys, phraselens.cli
        try:
            phraselens.cli.main()
        finally:
            print("torch" in sys.modules)"""
    output = python(code, "extract", "a Big Mac", "--terms", listed, "--format", "conll")
    assert output.split() == ["a", "O", "Big", "B-CONCEPT", "Mac", "I-CONCEPT", "False"]


def test_a_list_that_cannot_be_read_says_why(tmp_path):
    (path := tmp_path / "terms.csv").write_text("phrase,count\nbig mac,3\n")
    with pytest.raises(UsageError, match=r"line 1.*'term'"):
        TermTagger(path)
    path.write_text("term\ncafé table\n", "cp1252")
    assert "line 2" in (error := run("extract", "x", "--terms", path, status=2).stderr) and "--terms-encoding" in error
    [result] = lines(run("extract", "Café tables", "--terms", path, "--terms-encoding", "cp1252"))
    assert result["concepts"][0]["term"] == "café table"


def test_a_tagger_can_go_to_another_process():
    tagger = pickle.loads(pickle.dumps(TermTagger(["Big Mac"])))
    assert tagged(tagger, "Two Big Macs") == [("Big Macs", "Big Mac")]
