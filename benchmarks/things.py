"""How many of a text's things the default finds, and whether it says rightly what they are.

Every figure is on sentences that were used for neither fitting nor choosing. BENCHMARK_PART=choose shows the others.
"""

import os
import re
from functools import cache
from statistics import mean

import phraselens
from harness import ROOT, table
from network.names import NAME_KINDS
from network.sets import CHOOSE, FIGURE, listed_sets, marked_sentences, part_of
from network.trees import read_trees
from phraselens import Concept
from stock import SPACY_MODELS, spacy_concepts

PART = os.environ.get("BENCHMARK_PART", FIGURE)
_MARKED = re.compile(r"\[([^|]+)\|(\*?)(\w+)\]")
_NO_NAMES = ("NORP", "TITLE", "LANGUAGE", "DISEASE", "LITERARYGENRE", "DRV", "DERIV", "PART")  # endings of types
_FUNCTION_WORDS = ("ADP", "DET", "PRON", "AUX", "PART", "CCONJ", "SCONJ", "PUNCT")
_NOUNS = ("NOUN", "PROPN")


@cache
def _extractor():
    return phraselens.Extractor()


def by_default(texts, language):
    return [result.concepts for result in _extractor().stream(texts, runners_up=0)]


def show(title, rows):
    """With a last row of means. A figure that a row lacks is left out of the mean."""
    names = list({name: None for row in rows.values() for name in row})
    means = {name: mean(row[name] for row in rows.values() if name in row) for name in names}
    columns = {name: lambda row, name=name: f"{row[name]:.2f}" if name in row else "" for name in names}
    table(title, rows | {"Mean": means}, columns)
    print({name: round(value, 3) for name, value in means.items()})


def beside_spacy(measure, language, has_model):
    figures = measure(by_default)
    if has_model and not os.environ.get("BENCHMARK_WITHOUT_SPACY"):
        figures |= {f"spaCy, {name.lower()}": value for name, value in measure(spacy_concepts).items()}
    return figures


def _by_span(answers):
    return {(number, x.start, x.end): x for number, concepts in enumerate(answers) for x in concepts}


def everyday_sentences(language):
    """Each with its things."""
    lines = (ROOT / "benchmarks/everyday" / f"{language}.txt").read_text("utf-8").splitlines()
    for line in lines[PART != CHOOSE :: 2]:
        things = []
        for mark in _MARKED.finditer(line):
            start = len(_MARKED.sub(r"\1", line[: mark.start()]))
            things.append(Concept(mark[1], start, start + len(mark[1]), 1.0, proper=bool(mark[2]), kind=mark[3]))
        yield _MARKED.sub(r"\1", line), things


def everyday(data, scratch):
    rows = {}
    for language in sorted(path.stem for path in (ROOT / "benchmarks/everyday").glob("*.txt")):
        texts, things = zip(*everyday_sentences(language), strict=True)

        def measure(find, texts=texts, wanted=_by_span(things), language=language):  # noqa: B008
            found = _by_span(find(texts, language))
            right = found.keys() & wanted.keys()
            figures = {"Recall": len(right) / len(wanted), "Precision": len(right) / len(found)}
            if find is by_default:
                figures["Right kind"] = mean(found[span].kind == wanted[span].kind for span in right)
                figures["Right `proper`"] = mean(found[span].proper == wanted[span].proper for span in right)
            return figures

        rows[language] = beside_spacy(measure, language, language in SPACY_MODELS)
    show("Everyday text", rows)


def _sentences(data, info):
    sentences = marked_sentences(data / "marked" / f"{info.name}.jsonl.xz")
    return [x for x in sentences if part_of(x.text, info.may_be_fitted) == PART]


def _name_figures(sentences, language):
    marks = ((number, mark) for number, sentence in enumerate(sentences) for mark in sentence.marks)
    wanted = {(number, x.start, x.end): x.type for number, x in marks if not x.type.endswith(_NO_NAMES)}

    def measure(find):
        found = _by_span(find([sentence.text for sentence in sentences], language))
        names = {span for span, concept in found.items() if concept.proper}
        figures = {"F1": 2 * len(names & wanted.keys()) / (len(names) + len(wanted))}
        if typed := [span for span in found if wanted.get(span) in ("PER", "LOC", "ORG")]:
            figures["Right kind"] = mean(found[span].kind == NAME_KINDS[wanted[span]] for span in typed)
        return figures

    return beside_spacy(measure, language, has_model=True)


def names(data, scratch):
    """Without the sets that are tiny, in lower case, or known to leave many names unmarked."""
    sets = [x for x in listed_sets(data / "marked") if x.marks == "names"]
    sets = [x for x in sets if not x.name.endswith(("multiconer", "ilner")) and x.language not in ("tl", "ceb")]
    for title, is_fitted in (
        ("Names, in sets whose other sentences were fitted", True),
        ("Names, in other sets", False),
    ):
        chosen = (info for info in sets if info.may_be_fitted == is_fitted)
        show(title, {info.name: _name_figures(_sentences(data, info), info.language) for info in chosen})


def _is_one_piece(tree, concept):
    """Whether it is a noun with words that depend on it, and has no function word at an edge."""
    inside = [place for place, x in enumerate(tree.tokens) if x.start < concept.end and concept.start < x.end]
    heads = [tree.tokens[place] for place in inside if tree.tokens[place].head not in inside]
    edges = [tree.tokens[place].tag for place in inside[:1] + inside[-1:]]
    has_a_noun = any(tree.tokens[place].tag in _NOUNS for place in inside)
    return len(heads) == 1 and has_a_noun and not any(tag in _FUNCTION_WORDS for tag in edges)


def _noun_figures(trees, language):
    def measure(find):
        pairs = list(zip(trees, find([tree.text for tree in trees], language), strict=True))
        nouns = ((token, concepts) for tree, concepts in pairs for token in tree.tokens if token.tag in _NOUNS)
        return {
            "Nouns": mean(any(x.start <= noun.start and noun.end <= x.end for x in found) for noun, found in nouns),
            "One piece": mean(_is_one_piece(tree, concept) for tree, concepts in pairs for concept in concepts),
        }

    return beside_spacy(measure, language, language in SPACY_MODELS)


def nouns(data, scratch):
    rows = {True: {}, False: {}}
    for info in listed_sets(data / "trees"):
        trees = read_trees(data / "trees" / f"{info.name}.conllu.xz")
        trees = [tree for tree in trees if part_of(tree.text, info.may_be_fitted) == PART]
        if len(trees) >= 25:
            rows[info.may_be_fitted][info.name] = _noun_figures(trees, info.language)
    show("Nouns, in treebanks whose other sentences were fitted", rows[True])
    show("Nouns, in other treebanks", rows[False])


def _term_figures(sentences, language):
    wanted = {
        (number, mark.start, mark.end): " " in text[mark.start : mark.end]
        for number, (text, marks) in enumerate(sentences)
        for mark in marks
    }

    def measure(find):
        found = _by_span(find([sentence.text for sentence in sentences], language))
        several_words = [span for span in wanted if wanted[span]]
        return {
            "Found": mean(map(found.__contains__, wanted)),
            "Long ones": mean(map(found.__contains__, several_words)),
        }

    return beside_spacy(measure, language, language in SPACY_MODELS)


def terms(data, scratch):
    rows = {}
    for info in listed_sets(data / "marked"):
        if info.marks == "terms" and not info.may_be_fitted:
            sentences = _sentences(data, info)
            rows[info.name] = _term_figures(sentences, info.language)
            if "acter" in info.name:
                marked = {text[x.start : x.end].lower() for text, marks in sentences for x in marks}
                listed = phraselens.terms(_extractor().stream(sentence.text for sentence in sentences))
                first = listed[: 300 if PART == FIGURE else 180]  # in proportion to the number of terms
                rows[info.name]["First rows of `terms`"] = mean(term.term.lower() in marked for term in first)
    show("Marked terms, in fields that were not fitted", rows)
