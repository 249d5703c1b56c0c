"""Labelled text from WordNet 3.0: its definitions and examples, and its nouns of several words."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from phraselens.text import segment
from phraselens.training.folds import expression_of

FOLDER = Path("/usr/share/wordnet")
PERSON = "18"  # a lexicographer's file
_NAME = re.compile(r"(?<=.)\b[A-Z][\w.]*(?: [A-Z][\w.]*)* [A-Z]\w*")
_PLAIN = re.compile(r"[\w .'-]+")


class Synset(NamedTuple):
    offset: str
    kind: str
    lemmas: list[str]
    pointers: list[str]
    gloss: str


def _lines(name):
    return [line for line in (FOLDER / name).read_text().splitlines() if not line.startswith(" ")]


def _synsets(part):
    for line in _lines(f"data.{part}"):
        head, _, gloss = line.partition("|")
        offset, kind, _, count, *rest = head.split()
        stop = 2 * int(count, 16)
        yield Synset(offset, kind, [lemma.replace("_", " ") for lemma in rest[:stop:2]], rest[stop:], gloss)


class WordNetText:
    def __init__(self):
        self.nouns = list(_synsets("noun"))
        self.expressions = {expression_of(lemma) for noun in self.nouns for lemma in noun.lemmas if " " in lemma}
        kinds = {noun.offset: noun.kind for noun in self.nouns}
        entries = (line.split() for line in _lines("index.noun"))
        self._kind_of = {entry[0]: kinds[entry[-int(entry[2])]] for entry in entries}  # of its commonest sense
        self._other_words = {line.split()[0] for part in ("verb", "adj", "adv") for line in _lines(f"index.{part}")}

    def kind_of(self, word):
        return self._kind_of.get(word) or self._kind_of.get(word.removesuffix("s"))

    def is_only_a_noun(self, word):
        return len(word) > 3 and self.kind_of(word) and self._other_words.isdisjoint([word, word.removesuffix("s")])

    def sentences(self):
        """Each clause of each gloss, with the offsets of its nouns of several words and its runs of capitals."""
        for synset in (synset for part in ("noun", "verb", "adj", "adv") for synset in _synsets(part)):
            for clause in synset.gloss.split(";"):
                words = segment(clause.strip().strip('"'))
                if 4 <= len(words.words) <= 40:
                    yield words.text, self._spans(words)

    def _spans(self, words):
        spans = []
        for (first, stop), expression in runs_of(words).items():
            start, end = words.starts[first], words.ends[stop - 1]
            is_free = (not spans or spans[-1][1] <= start) and words.words[first] not in ("the", "a", "an")
            if is_free and expression in self.expressions and _PLAIN.fullmatch(words.text, start, end):
                spans.append((start, end))
        for start, end in (name.span() for name in _NAME.finditer(words.text)):
            if not any(first <= start and end <= last for first, last in spans):
                spans = [*(span for span in spans if span[1] <= start or end <= span[0]), (start, end)]
        return sorted(spans)

    @cached_property
    def lemmas(self):
        """Nouns of several words, by kind; names have the kind "name"."""
        by_kind = defaultdict(list)
        for noun in self.nouns:
            for lemma in noun.lemmas:
                words, is_name = segment(lemma), lemma[0].isupper() and lemma.split()[-1][0].isupper()
                is_latin = not is_name and not all(
                    self.kind_of(w) or w in self._other_words or len(w) < 4 for w in words.words
                )
                is_taxon = noun.kind in ("05", "20") and lemma != lemma.lower()
                if " " in lemma and len(words.words) <= 5 and not (is_latin or is_taxon):
                    by_kind["name" if is_name else noun.kind].append(lemma)
        return dict(by_kind)

    @cached_property
    def people(self):
        return {lemma for noun in self.nouns if noun.kind == PERSON and "@i" in noun.pointers for lemma in noun.lemmas}

    @cached_property
    def titles(self):
        """What several people in WordNet were, such as Pope or Economist."""
        roles = (noun.lemmas[0] for noun in self.nouns if noun.kind == PERSON and noun.pointers.count("~i") >= 2)
        return [role.title() for role in roles if " " not in role]


def runs_of(words):
    """Runs of two to five words, from left to right and the longest first."""
    count = len(words.words)
    places = ((first, first + size) for first in range(count) for size in (5, 4, 3, 2) if first + size <= count)
    return {place: words.phrase(*place).removesuffix("s") for place in places}
