"""The examples that the shipped scorer is fitted on: gold sentences, variations of them, and text from WordNet."""

import random
import re
import zlib
from collections import Counter
from typing import NamedTuple

import phraselens
from phraselens.text import segment
from phraselens.training.folds import FOLDS, expression_of, expressions_of
from phraselens.training.targets import Example
from wordnet_text import WordNetText, runs_of

COLLECTIONS = ("flickr", "recipes")
ENGLISH = ("news", "tweets", "reviews", "films", *COLLECTIONS)
OTHERS = ("spanish", "danish", "hindi", "bengali", "chinese")
NOUN_SETS = ("reviews", "wordnet", *COLLECTIONS)
# How sure it is that an unmarked span is wrong. The sets of names leave common nouns unmarked.
COMPLETE = {"reviews": 1.0, "wordnet": 0.3, "flickr": 0.3, "recipes": 0.3}
NAME, COMPOUND, WORD = 1.0, 0.7, 0.4  # the probabilities to aim at: people agree less on what a compound is
_TOKENISER_SPACE = re.compile(r" (?=[.,;:!?)%]|'s\b|n't|'(?:re|ve|ll|d|m)\b)|(?<=[($]) ")


class Row(NamedTuple):
    """`fold` and `expressions` are those of the gold sentence that the example was made from.

    `added` are the expressions of WordNet's among its answers, and all those inside them.
    """

    kind: str
    fold: int
    expressions: set[str]
    example: Example
    added: frozenset[str] = frozenset()

    @property
    def half(self):
        return zlib.adler32(min(self.expressions, default=self.example.words.text[:12].lower()).encode()) % 2


def fold_of(gold):
    """Sentences with the same expression share a fold, whatever else is in the file."""
    return zlib.crc32(min(expressions_of(gold), default=gold.sentence.text).encode(errors="replace")) % FOLDS


def read_sets(data):
    folders = dict.fromkeys(ENGLISH + OTHERS, "prose") | dict.fromkeys(COLLECTIONS, "gold")
    return {name: phraselens.read_gold(data / folder / f"{name}.jsonl") for name, folder in folders.items()}


def all_rows(sets):
    chance = random.Random(0)
    wordnet = WordNetText()
    rows = list(_wordnet_rows(wordnet, chance))
    for name, sentences in sets.items():
        for gold in sentences:
            rows += _gold_rows(name, gold, wordnet, chance)
    return [row for row in rows if row.example.words.words]


def _gold_rows(kind, gold, wordnet, chance):
    text, right = gold.sentence.text, _aims(kind, gold.sentence.text, gold.spans)
    draws = 2.0 if kind in COLLECTIONS + OTHERS else 1.0 if right else 0.5

    def row(text, right, share):
        example = Example(segment(text), right, (), COMPLETE.get(kind, 0.2), draws * share)
        return Row(kind, fold_of(gold), expressions_of(gold), example)

    if kind in OTHERS:
        return [row(text, right, 1.0)]
    count = 0 if not right else 8 if kind in NOUN_SETS else 3
    swapped = [_one_form(*_swapped(kind, text, right, wordnet, chance), chance) for _ in range(count)]
    return [
        *(row(*form) for form in _forms(text, right, chance)),
        *(row(*form, 1 / count)._replace(added=_inside(*form)) for form in swapped),
    ]


def _wordnet_rows(wordnet, chance):
    """About four sentences for each expression, and some with none."""
    sentences = [(text, spans, {expression_of(text[a:b]) for a, b in spans}) for text, spans in wordnet.sentences()]
    uses = Counter(expression for _, _, own in sentences for expression in own)
    for text, spans, own in sentences:
        if chance.random() < (4 / min(map(uses.get, own)) if own else 0.06):
            right, (_, words, starts, ends) = _aims("wordnet", text, spans), segment(text)
            for word, start, end in zip(words, starts, ends, strict=True):
                is_name = start > 0 and text[start:end].istitle() and len(word) > 2
                if (is_name or wordnet.is_only_a_noun(word)) and not any(a <= start < b for a, b in spans):
                    right[start, end] = COMPOUND if is_name else WORD
            case = chance.choice([_opening_capital, _opening_capital, str.lower, str])
            example = Example(segment(case(text)), right, (), COMPLETE["wordnet"], 0.3)
            yield Row("wordnet", -1, own, example, _inside(text, spans))


def _inside(text, spans):
    return frozenset(run for start, end in spans for run in runs_of(segment(text[start:end])).values())


def _aims(kind, text, spans):
    def is_name(span):
        words = text[slice(*span)].split()
        return kind not in NOUN_SETS or (words[0][0].isupper() and words[-1][0].isupper())

    return {span: NAME if is_name(span) else COMPOUND for span in spans}


def _forms(text, right, chance):
    """(text, answers, share): as given, as people type it, in lower case, and as a title or shouted."""
    spaces = [space.start() for space in _TOKENISER_SPACE.finditer(text)]
    typed = _opening_capital(_TOKENISER_SPACE.sub("", text))
    moved = {tuple(edge - sum(space < edge for space in spaces) for edge in span): aim for span, aim in right.items()}
    loud = typed.title() if chance.random() < 0.7 else typed.upper()
    forms = [(typed, moved, 0.35), (typed.lower(), moved, 0.23), (loud, moved, 0.07)]
    return [(text, right, 0.35), *(form for form in forms if len(form[0]) == len(text) - len(spaces))]


def _one_form(text, right, chance):
    forms = _forms(text, right, chance)
    return chance.choices(forms, [share for _, _, share in forms])[0][:2]


def _opening_capital(text):
    return text[:1].upper() + text[1:]


def _swapped(kind, text, right, wordnet, chance):
    """The sentence with another of WordNet's nouns in the place of each answer."""
    built, aims, done = "", {}, 0
    for start, end in sorted(right, key=lambda span: (span[0], -span[1])):
        if start < done:
            continue
        old, built = text[start:end], built + text[done:start]
        if right[start, end] == NAME:
            new = chance.choice(wordnet.lemmas["name"])
            before = f"{chance.choice(wordnet.titles)} " if new in wordnet.people and chance.random() < 0.3 else ""
            case = str.lower if old.islower() else str.upper if old.isupper() else str
            built, new = built + case(before), case(new)
        else:
            new = _like(old.lower().split()[-1], wordnet, chance)
        aims[len(built), len(built) + len(new)] = right[start, end]
        built, done = built + (new.lower() if kind == "recipes" else new), end
    return built + text[done:], aims


def _like(noun, wordnet, chance):
    kind = wordnet.kind_of(noun)
    if kind not in wordnet.lemmas or chance.random() < 0.4:
        kinds = [kind for kind in wordnet.lemmas if kind != "name"]
        [kind] = chance.choices(kinds, [len(wordnet.lemmas[kind]) for kind in kinds])
    lemma = chance.choice(wordnet.lemmas[kind])
    return f"{lemma}s" if noun.endswith("s") and not lemma.endswith("s") else lemma
