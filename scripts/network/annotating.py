"""Joins what people marked, what the teacher said and what the rules make of both, a sentence at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from network.dictionaries import Dictionary
from network.labelling import labels_of
from network.names import leaves_names_unmarked, meaning_of, words_under
from network.nouns import Concept, NounRules, probability_of_known_noun
from network.sets import Mark, SetInfo, is_for_fitting, listed_sets, marked_sentences
from network.teacher import CONTINUES, NAME_KINDS, OUTSIDE, Labels
from network.trees import RELATIONS, TAGS, Parse, Token, parse_of, read_trees
from network.wordnet import CLASSES
from phraselens.proposing.network.hashing import joined
from phraselens.proposing.network.lexicon import LONGEST_PHRASE, stem_hashes
from phraselens.text import Words, segment

_NAME = 0.995
_SURE = 0.6  # the teacher's labels below this are not used
_UNSPACED = ("ja", "zh", "th")
_ALWAYS_MARKED = ("person", "organisation", "place")
WITH_PARTICLES = ("ko", "he", "ar", "fa", "ja", "th")  # their treebanks show where a noun ends inside a word


@dataclass
class Sources:
    """All that is known of one sentence."""

    tokens: list[Token] | None = None
    labels: Labels | None = None
    marks: list[tuple[SetInfo, list[Mark]]] = field(default_factory=list)


@dataclass
class Annotated:
    """No span that touches an `unknown` word is judged. Without a parse, the sentence says only what is no name.

    `sure_of_names` is how sure that is. `edges` are those of words without their particles, where they are known.
    """

    words: Words
    concepts: list[Concept]
    unknown: set[int] = field(default_factory=set)
    is_parsed: bool = True
    sure_of_names: float = 1.0
    edges: dict[int, tuple[int, int]] = field(default_factory=dict)


def sources_of(data: Path, work: Path, language: str) -> dict[str, Sources]:
    """By sentence."""
    sources = defaultdict[str, Sources](Sources)
    for info in listed_sets(data / "trees"):
        if info.may_be_fitted and info.language == language:
            for tree in read_trees(data / "trees" / f"{info.name}.conllu.xz"):
                sources[tree.text].tokens = tree.tokens
    for info in listed_sets(data / "marked"):
        if info.may_be_fitted and info.language == language:
            for sentence in marked_sentences(data / "marked" / f"{info.name}.jsonl.xz"):
                sources[sentence.text].marks.append((info, sentence.marks))
    for labelled in (language, "zh_Hant") if language == "zh" else (language,):  # they share a treebank
        for labels in labels_of(work, labelled):
            sources[labels.text].labels = labels
    return {text: known for text, known in sources.items() if is_for_fitting(text, data)}


def parse_from(words: Words, sources: Sources) -> Parse | None:
    if sources.tokens:
        return parse_of(words, sources.tokens)
    if labels := sources.labels:
        tags = [TAGS[tag] for tag in labels.tags.argmax(axis=1).tolist()]
        return Parse(tags, [RELATIONS[x] for x in labels.relations.tolist()], labels.heads.tolist())
    return None


def annotate(
    sources: Mapping[str, Sources], dictionary: Dictionary, relational: Mapping[str, float]
) -> list[Annotated]:
    sentences = [words for words in map(segment, sources) if words.words]
    function_words = _function_words(sentences, sources) if dictionary.language in _UNSPACED else {}
    annotated = []
    for words, listed in zip(sentences, _listed_phrases(sentences, dictionary), strict=True):
        known = sources[words.text]
        parse = parse_from(words, known)
        if parse and not known.tokens:
            _mend_function_words(words, parse, function_words)
        sentence, marked_nouns = _with_marks(words, known, parse)
        if known.labels:
            _add_teachers_names(sentence, known)
        if parse:
            _add_nouns(sentence, known, parse, marked_nouns, listed, dictionary, relational)
        else:
            sentence.concepts += marked_nouns
        annotated.append(sentence)
    return annotated


def _function_words(sentences: list[Words], sources: Mapping[str, Sources]) -> dict[str, str]:
    """The words that the treebank hardly ever has as a noun or an adjective, with their usual tag."""
    tags = defaultdict[str, Counter[str]](Counter)
    for words in sentences:
        if tokens := sources[words.text].tokens:
            for word, tag in zip(words.words, parse_of(words, tokens).tags, strict=True):
                tags[word][tag] += 1
    return {
        word: uses.most_common(1)[0][0]
        for word, uses in tags.items()
        if uses.total() >= 4 and uses["NOUN"] + uses["PROPN"] + uses["ADJ"] + uses["VERB"] <= 0.1 * uses.total()
    }


def _mend_function_words(words: Words, parse: Parse, function_words: Mapping[str, str]) -> None:
    """Without spaces, one of the teacher's pieces can hold a noun and its particle, which then look alike to it."""
    for place, word in enumerate(words.words):
        if word in function_words and parse.tags[place] in ("NOUN", "PROPN", "ADJ"):
            parse.tags[place] = function_words[word]
            parse.relations[place] = "other"


def _listed_phrases(sentences: list[Words], dictionary: Dictionary) -> list[list[tuple[int, int, str]]]:
    counts = np.array([len(words.words) for words in sentences])
    sentence_of_word = np.arange(len(counts)).repeat(counts)
    first_words = counts.cumsum() - counts
    stems = hashes = stem_hashes([word for words in sentences for word in words.words])
    listed: list[list[tuple[int, int, str]]] = [[] for _ in sentences]
    for length in range(2, LONGEST_PHRASE + 1):
        hashes = joined(hashes[:-1], stems[length - 1 :])
        classes = dictionary.phrases.look_up(hashes)
        for word in np.flatnonzero(classes).tolist():
            sentence = sentence_of_word[word]
            first = int(word - first_words[sentence])
            if first + length <= counts[sentence]:
                listed[sentence].append((first, first + length, CLASSES[classes[word]]))
    return listed


def _with_marks(words: Words, known: Sources, parse: Parse | None) -> tuple[Annotated, list[Concept]]:
    """The sentence with the names that people marked, and apart from it the nouns that they did."""
    sentence = Annotated(words, [], is_parsed=parse is not None, sure_of_names=0.0)
    nouns = []
    for info, marks in known.marks:
        if info.marks == "names":
            sentence.sure_of_names = 0.3 if leaves_names_unmarked(info) else 1.0
        for mark in marks:
            meaning, kind = meaning_of(mark, info)
            under = words_under(mark, words)
            if not under or meaning == "nothing":
                continue
            if meaning == "unclear":
                sentence.unknown.update(under)
            elif meaning == "name":
                sentence.concepts.append(Concept(under.start, under.stop, _NAME, 1.0, kind))
            elif not parse or kind == "food" or any(parse.tags[word] in ("NOUN", "PROPN") for word in under):
                proper = 0.0 if meaning == "noun" else None
                nouns.append(Concept(under.start, under.stop, probability_of_known_noun(len(under)), proper, kind))
            if meaning == "name" and not info.name.endswith("multiconer"):
                for word in (under[0], under[-1]):
                    sentence.edges[word] = max(mark.start, words.starts[word]), min(mark.end, words.ends[word])
    return sentence, nouns


def _add_teachers_names(sentence: Annotated, known: Sources) -> None:
    assert known.labels
    taken = _words_of(sentence.concepts) | sentence.unknown
    for info, marks in known.marks:
        taken.update(word for x in marks if meaning_of(x, info)[0] == "noun" for word in words_under(x, sentence.words))
    probabilities = known.labels.name_edges.astype(np.float32)
    is_unsure = probabilities.max(axis=1) < _SURE
    sentence.unknown.update(set(np.flatnonzero(is_unsure).tolist()) - taken)
    for name in _runs(probabilities.argmax(axis=1).tolist()):
        if not taken.isdisjoint(name):
            sentence.unknown.update(set(name) - taken if sentence.sure_of_names < 1 else ())
            continue
        kind = NAME_KINDS[known.labels.name_kinds[name.start : name.stop].mean(axis=0).argmax()]
        if is_unsure[name.start : name.stop].any() or (sentence.sure_of_names == 1 and kind in _ALWAYS_MARKED):
            sentence.unknown.update(name)
        else:
            proper = 1 - float(probabilities[name.start : name.stop, OUTSIDE].mean())
            sentence.concepts.append(Concept(name.start, name.stop, _NAME, proper, kind))


def _runs(edges: list[int]) -> Iterator[range]:
    first = None
    for word, edge in enumerate([*edges, OUTSIDE]):
        if first is not None and edge != CONTINUES:
            yield range(first, word)
            first = None
        if first is None and edge != OUTSIDE:
            first = word


def _add_nouns(
    sentence: Annotated,
    known: Sources,
    parse: Parse,
    marked: list[Concept],
    listed: list[tuple[int, int, str]],
    dictionary: Dictionary,
    relational: Mapping[str, float],
) -> None:
    text, _, starts, _ = sentence.words
    in_names = _words_of(sentence.concepts)
    knows_names = bool(known.labels) or sentence.sure_of_names == 1
    if not known.labels:  # a treebank does not say where a name ends, and most sets mark only some kinds of name
        is_german = dictionary.language == "de"
        for word, tag in enumerate(parse.tags):
            is_capital = word > 0 and text[starts[word]].isupper() and not (is_german and tag == "NOUN")
            if (tag == "PROPN" or is_capital) and word not in in_names:
                sentence.unknown.add(word)
    elif not known.tokens:
        as_noun = known.labels.tags[:, : len(("NOUN", "PROPN"))].sum(axis=1)
        is_unsure = np.abs(as_noun - 0.5) < 0.25
        in_marked = _words_of(marked)
        sentence.unknown.update(set(np.flatnonzero(is_unsure).tolist()) - in_names - in_marked)
    nouns = NounRules(sentence.words, parse, dictionary, relational, in_names).concepts(marked, listed)
    has_case = text != text.lower()
    sentence.concepts += [x if knows_names or has_case else x._replace(proper=None) for x in nouns]
    if parse.edges and dictionary.language in WITH_PARTICLES:
        sentence.edges = dict(enumerate(parse.edges)) | sentence.edges
    elif dictionary.language == "zh":
        sentence.edges = dict(enumerate(zip(starts, sentence.words.ends, strict=True))) | sentence.edges


def _words_of(concepts: list[Concept]) -> set[int]:
    return {word for concept in concepts for word in range(concept.first, concept.stop)}
