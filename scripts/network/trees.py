"""Reads Universal Dependencies treebanks, and moves their parses onto the product's words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

from network.sets import lines_of
from phraselens.text import Words

TAGS = "NOUN PROPN ADJ VERB ADP DET NUM PRON ADV AUX PART CCONJ SCONJ X".split()  # noqa: SIM905
# "same" links the words of one token, as in e-mail.
RELATIONS = "other same compound flat amod nmod poss case det nummod appos conj advmod clf".split()  # noqa: SIM905
NO_HEAD = -1
_KOREAN_NOUNS = ("nng", "nnp", "ncn", "ncpa", "ncps", "nq", "xsn", "xpn", "xp", "sl", "f")
_KOREAN_VERB_SUFFIXES = ("xsv", "xsa", "xsm")


class Token(NamedTuple):
    start: int
    end: int
    tag: str
    relation: str
    head: int  # a place among the tokens


class Tree(NamedTuple):
    text: str
    tokens: list[Token]


class Parse(NamedTuple):
    """An entry for each word."""

    tags: list[str]
    relations: list[str]
    heads: list[int]
    edges: list[tuple[int, int]] | None = None  # of the word without its particles, where that is known


def read_trees(path: Path) -> Iterator[Tree]:
    for is_sentence, lines in groupby(lines_of(path), bool):
        if is_sentence and (tree := _tree(list(lines), is_korean=path.name.startswith("ko-"))):
            yield tree


def _tree(lines: list[str], is_korean: bool) -> Tree | None:
    """None if the tokens cannot be found in the text."""
    text = next((line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")), "")
    tokens = []
    done = 0
    fused_until, fused_start, in_fused = 0, 0, 0
    for number, form, lemma, tag, morphemes, _, head, relation, *_ in (x.split("\t") for x in lines if x[0] != "#"):
        if "." in number:
            continue
        if "-" in number or int(number) > fused_until:
            start = text.find(form, done)
            if start < 0:
                return None
            done = end = start + len(form)
        else:  # a part of a fused word, which may be spelt otherwise there
            start = text.find(form, in_fused, done)
            start, end = (start, start + len(form)) if start >= 0 else (fused_start, done)
            in_fused = end if end < done else in_fused
        if "-" in number:
            fused_until = int(number.split("-")[1])
            fused_start = in_fused = start
            continue
        if is_korean:
            tag, length = _korean_noun(form, lemma, morphemes, tag)
            end = start + length
        tokens.append(Token(start, end, tag, _plain_relation(relation), int(head) - 1))
    return Tree(text, tokens)


def _korean_noun(form: str, lemma: str, morphemes: str, tag: str) -> tuple[str, int]:
    """A Korean token holds its particles. Gives the tag and the length of the noun in it, or else of the token."""
    kinds = morphemes.lower().split("+")
    nouns = list(takewhile(_KOREAN_NOUNS.__contains__, kinds))
    is_verb = any(kind in _KOREAN_VERB_SUFFIXES for kind in kinds)
    if not nouns or is_verb:
        return ("PART" if tag == "NOUN" and kinds[0].startswith(("nnb", "nb")) else tag), len(form)
    stem = "".join(lemma.split("+")[: len(nouns)])
    if len(nouns) > 1 and stem.endswith("적"):  # it makes an adjective
        return "ADJ", len(form)
    tag = "PROPN" if {"nnp", "nq"} & set(nouns) else "NOUN"
    return tag, len(stem if form.startswith(stem) else form)


def _plain_relation(relation: str) -> str:
    if relation == "nmod:poss":
        return "poss"
    relation = relation.split(":")[0]
    return relation if relation in RELATIONS else "other"


def parse_of(words: Words, tokens: list[Token]) -> Parse:
    """A word takes after the token in it that is a noun, or else the longest."""
    tokens_of_word: list[list[int]] = [[] for _ in words.words]
    word_of_token = {}
    for place, token in enumerate(tokens):
        overlapped = range(bisect_right(words.ends, token.start), bisect_left(words.starts, token.end))
        for word in overlapped:
            tokens_of_word[word].append(place)
            word_of_token.setdefault(place, word)

    def importance(place: int) -> tuple[bool, int]:
        return tokens[place].tag in ("NOUN", "PROPN"), tokens[place].end - tokens[place].start

    parse = Parse([], [], [], [])
    for word, places in enumerate(tokens_of_word):
        start, end = words.starts[word], words.ends[word]
        place = max(places, key=importance, default=None)
        token = Token(start, end, "X", "other", NO_HEAD) if place is None else tokens[place]
        while word_of_token.get(token.head) == word and token.head != place:  # its head is in this word too
            place = token.head
            token = token._replace(relation=tokens[place].relation, head=tokens[place].head)
        continues_token = token.start < start and word > 0
        parse.tags.append(token.tag if token.tag in TAGS else "X")
        parse.relations.append("same" if continues_token else token.relation)
        parse.heads.append(word - 1 if continues_token else word_of_token.get(token.head, NO_HEAD))
        nouns = [tokens[place] for place in places if importance(place)[0]] or [token]
        parse.edges.append((max(start, nouns[0].start), min(end, nouns[-1].end)))
    return parse
