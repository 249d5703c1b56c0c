"""Phrases that can and cannot be pictured, for calibrating search by content and for measuring it.

Each phrase falls in one half by its hash: half 0 fits and calibrates, and half 1 measures.
"""

import random
import zlib
from pathlib import Path

from network.sets import COLLECTIONS, english_gold, lines_of
from network.wordnet import WordNet
from phraselens.text import segment

# WordNet's lexicographer files: animal, artifact, food, natural object, plant; attribute, cognition, feeling, motive,
# possession, process, quantity, relation, time.
CONCRETE = (5, 6, 13, 17, 20)
ABSTRACT = (7, 9, 12, 16, 21, 22, 23, 24, 28)
PERSON = 18
FUNCTION_WORDS = frozenset(
    """a an the this that these those some any no all each every both other another such i me my we us our you your he
    him his she her it its they them their who whom which what there here is are was were be been being am do does did
    have has had will would can could shall should may might must not and or but if because as so than then when while
    where how why of in on at by for with from to into about over under after before between through during without
    up down out off very too also just only more most much many again ever never always now""".split()  # noqa: SIM905
)


def half_of(phrase):
    return zlib.crc32(phrase.encode()) % 2


def plain(text):
    return " ".join(segment(text).words)


def class_name(path):
    """Of a photo in imagenet/."""
    return plain(Path(path).stem.partition("_")[2].replace("_", " "))


class Phrases:
    def __init__(self, data):
        self.sets = {name: english_gold(data, name) for name in COLLECTIONS}
        self.plain_text = lines_of(data / "plain" / "en.txt.xz")
        self.synsets = WordNet().nouns.values()

    def people(self):
        return {lemma for noun in self.synsets if noun.group == PERSON and noun.is_instance for lemma in noun.lemmas}

    def nouns(self, kinds, half):
        """Common nouns that have no sense of another kind."""
        inside, outside = set(), set()
        for noun in self.synsets:
            (inside if noun.group in kinds else outside).update(plain(x) for x in noun.lemmas if x.islower())
        return _shuffled(inside - outside, half)

    def abstract(self, half):
        return [phrase for phrase in self.nouns(ABSTRACT, half) if " " in phrase]

    def function_words(self, half):
        runs = (
            words.phrase(first, first + length)
            for words in map(segment, self.plain_text)
            for length in (2, 3, 4)
            for first in range(len(words.words) - length + 1)
        )
        return _shuffled({run for run in runs if FUNCTION_WORDS.issuperset(run.split())}, half)

    def gold(self, name, half):
        spans = (item.sentence.text[start:end] for item in self.sets[name] for start, end in item.spans)
        return _shuffled(set(map(plain, spans)), half)


def _shuffled(phrases, half):
    own = sorted(phrase for phrase in phrases if phrase and half_of(phrase) == half)
    random.Random(0).shuffle(own)
    return own
