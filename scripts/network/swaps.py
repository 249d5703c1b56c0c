"""Further examples: dictionaries' nouns in the place of a sentence's own, lone words, and sentences in cipher."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from network.annotating import Annotated
from network.dictionaries import Dictionary, Entry
from network.names import words_under
from network.nouns import Concept, probability_of_known_noun
from network.sets import Mark
from network.wordnet import CONCRETE
from phraselens.defaults import KINDS
from phraselens.text import segment

_ARTICLES = frozenset("the a an un une le la les l el los las il lo o os as het de der die das".split())  # noqa: SIM905
_LONGEST_SENTENCE = 16  # words; a short sentence teaches a noun as well, at less cost
_SHARE_SWAPPED, _SHARE_ALONE = 0.7, 0.15
_CIPHERS_A_LANGUAGE = 1000
_SHARE_WITH_PREFIXES = 0.15  # some languages write a particle onto a name, as Irish does in "i nGaillimh"
_VOWELS, _CONSONANTS = "aeiou", "bcdfghjklmnprstwyz"
_LATIN_CAPITAL = re.compile("[A-Z]")


def with_dictionary(sentences: Sequence[Annotated], dictionary: Dictionary) -> Iterator[Annotated]:
    chance = random.Random(0)
    entries = [entry for entry in dictionary.entries if entry.noun_class in KINDS and _is_plain(entry, dictionary)]
    parsed = [sentence for sentence in sentences if sentence.is_parsed]
    if not entries:
        return
    weights = list(accumulate(map(_weight, entries)))

    def draw() -> Entry:
        return chance.choices(entries, cum_weights=weights)[0]

    short = [x for x in parsed if len(x.words.words) <= _LONGEST_SENTENCE and any(map(_is_common, x.concepts))]
    for sentence in chance.choices(short, k=min(2 * len(short), 2 * len(entries))) if short else ():
        swapped = [x for x in sentence.concepts if _is_common(x) and chance.random() < _SHARE_SWAPPED]
        swapped = [x for x in swapped if dictionary.language != "ko" or x.stop - 1 in sentence.edges]
        for concept in sorted(swapped, key=lambda concept: -concept.first):
            sentence = _swapped(sentence, concept, draw()) or sentence
        if swapped:
            yield sentence
    for entry in (draw() for _ in range(int(_SHARE_ALONE * len(entries)))):
        words = segment(_as_a_line(entry.lemma, chance))
        edges = dict(enumerate(zip(words.starts, words.ends, strict=True)))
        yield Annotated(words, [_concept_of(entry, range(len(words.words)))], edges=edges)


def other_words_alone(sentences: Sequence[Annotated]) -> Iterator[Annotated]:
    """Names, and words that are no concept. Without them, any lone word such as "Hello" would seem a noun."""
    chance = random.Random(0)
    inside, outside, names = Counter[str](), Counter[str](), []
    for sentence in (sentence for sentence in sentences if sentence.is_parsed):
        text, words, starts, ends = sentence.words
        likely = [concept for concept in sentence.concepts if concept.probability > 0.2]
        taken = {word for concept in likely for word in range(concept.first, concept.stop)} | sentence.unknown
        for place, word in enumerate(words):
            (inside if place in taken else outside)[word] += 1
        names += [(text[starts[x.first] : ends[x.stop - 1]], x) for x in likely if (x.proper or 0) > 0.9]

    others = [word for word, count in outside.items() if count > 3 * inside[word]]
    for word in chance.choices(others, [outside[word] ** 0.3 for word in others], k=len(others)) if others else ():
        yield Annotated(segment(_as_a_line(word, chance)), [])
    for text, name in chance.sample(names, min(len(names), len(others)) // 5):
        words = segment(text)
        yield Annotated(words, [name._replace(first=0, stop=len(words.words))])


def _as_a_line(text: str, chance: random.Random) -> str:
    opening = text[0].upper() if chance.random() < 0.5 else text[0]
    return opening + text[1:] + chance.choice(["", "", "", ".", "!"])


def in_cipher(sentences: Sequence[Annotated]) -> Iterator[Annotated]:
    """Sentences with their letters swapped. As in an unknown language, only their shape tells the names."""
    chance = random.Random(0)
    marked = [x for x in sentences if x.sure_of_names == 1 and _LATIN_CAPITAL.match(x.words.text) and x.concepts]
    for sentence in chance.sample(marked, min(_CIPHERS_A_LANGUAGE, len(marked))):
        text, words, starts, ends = sentence.words
        names = sorted((x for x in sentence.concepts if (x.proper or 0) > 0.5), key=lambda name: name.first)
        if any(left.stop > right.first for left, right in pairwise(names)):  # two sets marked it
            continue
        key = "".join("".join(chance.sample(letters, len(letters))) for letters in (_VOWELS, _CONSONANTS))
        cipher = str.maketrans(_VOWELS + _CONSONANTS + (_VOWELS + _CONSONANTS).upper(), key + key.upper())
        ciphered = text.translate(cipher)
        has_prefixes = chance.random() < _SHARE_WITH_PREFIXES
        for name in reversed(names):
            start, end = starts[name.first], ends[name.stop - 1]
            spelling = text[start:end] if chance.random() < 0.5 else ciphered[start:end]
            prefix = key[chance.randrange(len(key))] * chance.randrange(2) + chance.choice(_VOWELS)
            ciphered = ciphered[:start] + prefix * has_prefixes + spelling + ciphered[end:]
        if len((new_words := segment(ciphered)).words) == len(words):
            yield Annotated(new_words, names, sentence.unknown, is_parsed=False)


def _concept_of(entry: Entry, words: range) -> Concept:
    probability = probability_of_known_noun(len(words))
    return Concept(words.start, words.stop, probability, 0.0, entry.noun_class)


def _is_plain(entry: Entry, dictionary: Dictionary) -> bool:
    has_fitting_case = entry.lemma == entry.lemma.lower() or dictionary.language in ("de", "lb")
    may_have_an_article = len(entry.words) > 1 and entry.words[0] in _ARTICLES
    return (
        has_fitting_case
        and not may_have_an_article
        and entry.lemma[0].isalpha()
        and not set(entry.lemma) & set("(),.!?_+")
    )


def _weight(entry: Entry) -> float:
    """More of what many languages have a word for, of things that can be touched, and of compounds."""
    return (1 + entry.popularity) ** 0.5 * (3 if entry.noun_class in CONCRETE else 1) * min(len(entry.words), 2)


def _is_common(concept: Concept) -> bool:
    return concept.probability > 0.65 and not concept.proper


def _swapped(sentence: Annotated, old: Concept, entry: Entry) -> Annotated | None:
    """None if the new noun changes how the words around it are cut."""
    text, words, starts, ends = sentence.words
    if not sentence.unknown.isdisjoint(range(old.first, old.stop)):
        return None
    start = sentence.edges.get(old.first, (starts[old.first], 0))[0]
    end = sentence.edges.get(old.stop - 1, (0, ends[old.stop - 1]))[1]
    lemma = entry.lemma[0].upper() + entry.lemma[1:] if start == 0 and text[0].isupper() else entry.lemma
    if text[end - 1] == "s" and lemma.isascii() and not lemma.endswith("s") and words[old.stop - 1][-2:] != "ss":
        lemma += "s" if _has_plural_in_s(lemma) else ""
    new_words = segment(text[:start] + lemma + text[end:])
    under = words_under(Mark(start, start + len(lemma), ""), new_words)
    if new_words.words[: under.start] != words[: old.first] or new_words.words[under.stop :] != words[old.stop :]:
        return None

    more_words, more_characters = under.stop - old.stop, len(lemma) - (end - start)
    concepts = [x for x in sentence.concepts if x.stop <= old.first]
    concepts.append(_concept_of(entry, under))
    later = (x for x in sentence.concepts if x.first >= old.stop)
    concepts += [x._replace(first=x.first + more_words, stop=x.stop + more_words) for x in later]
    unknown = {word if word < old.first else word + more_words for word in sentence.unknown}
    edges = {word: edge for word, edge in sentence.edges.items() if word < old.first}
    for word in under if sentence.edges else ():
        edges[word] = max(start, new_words.starts[word]), min(start + len(lemma), new_words.ends[word])
    for word, (left, right) in sentence.edges.items():
        if word >= old.stop:
            edges[word + more_words] = left + more_characters, right + more_characters
    return Annotated(new_words, concepts, unknown, edges=edges)


def _has_plural_in_s(lemma: str) -> bool:
    return lemma.islower() and not lemma.endswith(("y", "x", "h")) and " de " not in lemma
