"""The definition of a common concept, as rules over a parse: a noun, with the words that make it one kind of thing.

Each two neighbours join with some probability. A span's probability is that its words join and its edges do not.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from network.dictionaries import Dictionary
from network.trees import Parse
from network.wordnet import EMPTY
from phraselens.defaults import KINDS
from phraselens.languages import WITH_FREQUENCIES, share_of
from phraselens.text import Words

# The probability of being a concept. People agree less on a compound than on a single noun.
NOUN, LISTED_PHRASE, _EMPTY_NOUN = 0.95, 0.87, 0.04
# The probability that two words join.
_ONE_TOKEN, _JAPANESE_COMPOUND, _COMPOUND, _BY_PREPOSITION, _BY_CASE, _APART = 0.97, 0.9, 0.76, 0.66, 0.42, 0.02
_ADJECTIVE = 0.78  # for one that is sure to be relational
_NOUN_BESIDE_A_PHRASE = 0.55  # a phrase that a dictionary lists takes further nouns less readily
_RARE_ADJECTIVE, _ABSTRACT_NOUN = 3.0, 2.0  # each multiplies the odds that an adjective is part of a term
_COMMON_WORD = 2e-5  # a share of ordinary text
# These languages make compounds of bare nouns, which their treebanks call modifiers.
_JUXTAPOSING = frozenset("en zh ja tr az kk uz ky mn th vi id ms km lo my hi bn ur mr ta te eu he".split())  # noqa: SIM905
_COMPOUND_PREPOSITIONS = dict.fromkeys(("es", "pt", "gl", "ca", "ro"), ("de", "d"))
_COMPOUND_PREPOSITIONS |= {"fr": ("de", "d", "à"), "it": ("di", "d", "da", "a")}
_HYPHENS = ("-", "\u2010", "\u2011", "・", "\u200c")


class Concept(NamedTuple):
    """`proper` and `kind` are None where they are not known."""

    first: int
    stop: int
    probability: float
    proper: float | None
    kind: str | None


def probability_of_known_noun(length: int) -> float:
    return NOUN if length == 1 else LISTED_PHRASE


class NounRules:
    """For one sentence. `taken` words belong to names."""

    def __init__(
        self, words: Words, parse: Parse, dictionary: Dictionary, relational: Mapping[str, float], taken: set[int]
    ) -> None:
        self.words, self.parse = words, parse
        self.dictionary, self.relational, self.taken = dictionary, relational, taken
        self.language = dictionary.language
        self.is_noun = [self._is_noun(word) for word in range(len(words.words))]
        self.classes = [
            dictionary.class_of(word) if is_noun else None
            for word, is_noun in zip(words.words, self.is_noun, strict=True)
        ]
        self.dependents = set(zip(parse.heads, parse.relations, strict=True))

    def concepts(self, marked: Sequence[Concept], listed: Sequence[tuple[int, int, str]]) -> Iterator[Concept]:
        """`marked` nouns are from people. `listed` are the runs of words that the dictionary has, with their class."""
        units = self._units(marked, listed)
        joins = [0.0, *map(self._join, units, units[1:]), 0.0]
        for first in range(len(units)):
            together = 1 - joins[first]
            for last in range(first, len(units)):
                if concept := self._concept(units[first : last + 1], together * (1 - joins[last + 1])):
                    yield concept
                together *= joins[last + 1]
                if together < 0.03:
                    break

    def _is_noun(self, word: int) -> bool:
        tags, relations, heads, _ = self.parse
        if relations[word] == "clf" or self.words.words[word].isdigit():
            return False
        # Chinese treebanks call the last syllable of 科学家 a particle.
        is_suffix = tags[word] == "PART" and word > 0 and (heads[word - 1], relations[word - 1]) == (word, "compound")
        return tags[word] in ("NOUN", "PROPN") or (is_suffix and self.language == "zh")

    def _modifies(self, word: int) -> bool:
        tag, relation = self.parse.tags[word], self.parse.relations[word]
        return tag in ("ADJ", "VERB") and relation in ("amod", "compound", "same")

    def _units(self, marked: Sequence[Concept], listed: Sequence[tuple[int, int, str]]) -> list[Concept]:
        """What may be part of a concept and is never split, in the order of the text. A modifier has probability 0."""
        phrases = list(marked)
        for first, stop, noun_class in sorted(listed, key=lambda run: (run[0] - run[1], -run[0])):
            if self._is_used_as_a_noun(first, stop):
                probability = _EMPTY_NOUN if noun_class == EMPTY else LISTED_PHRASE
                phrases.append(Concept(first, stop, probability, 0.0, noun_class if noun_class in KINDS else None))
        units, taken = [], set(self.taken)
        for phrase in phrases:
            if taken.isdisjoint(range(phrase.first, phrase.stop)):
                units.append(phrase)
                taken.update(range(phrase.first, phrase.stop))
        for word, noun_class in enumerate(self.classes):
            if word in taken:
                continue
            if self.is_noun[word]:
                probability = _EMPTY_NOUN if noun_class == EMPTY else NOUN
                proper = 0.4 if self.parse.tags[word] == "PROPN" else 0.0
                kind = noun_class if noun_class in KINDS and not proper else None
                units.append(Concept(word, word + 1, probability, proper, kind))
            elif self._modifies(word) or self._gap(word) in _HYPHENS or self._gap(word + 1) in _HYPHENS:
                units.append(Concept(word, word + 1, 0.0, 0.0, None))
        return sorted(units)

    def _is_used_as_a_noun(self, first: int, stop: int) -> bool:
        edges = (first, stop - 1)
        has_plain_gaps = all(self._gap(word) in ("", " ", "'", "’", *_HYPHENS) for word in range(first + 1, stop))
        has_good_edges = all(
            self.is_noun[word] or self._modifies(word) or self.parse.tags[word] == "ADJ" for word in edges
        )
        # The teacher may take "hot dog" apart, but seldom gives its words heads on both sides.
        outer_heads = {self.parse.heads[word] for word in edges} - set(range(first, stop))
        has_a_noun = self.is_noun[stop - 1] or (self.is_noun[first] and self.language != "en")
        return has_plain_gaps and has_good_edges and has_a_noun and len(outer_heads) < 2

    def _gap(self, word: int) -> str | None:
        """What stands before a word."""
        text, words, starts, ends = self.words
        return text[ends[word - 1] : starts[word]] if 0 < word < len(words) else None

    def _head(self, first: int, stop: int) -> int:
        words = range(first, stop)
        nouns = [word for word in words if self.is_noun[word]] or list(words)
        return next((word for word in reversed(nouns) if self.parse.heads[word] not in words), nouns[-1])

    def _join(self, left: Concept, right: Concept) -> float:
        if right.first == left.stop + 1:
            join = self._join_by_preposition(left, right)
        elif right.first != left.stop or self._ends_with_a_particle(left):
            return 0.0
        elif self._gap(right.first) in _HYPHENS:
            return _ONE_TOKEN
        elif self._gap(right.first) not in ("", " "):
            return 0.0
        elif self.parse.relations[right.first] == "same":
            return _ONE_TOKEN
        elif self.language == "ja" and min(left.probability, right.probability) > 0.5 and not self._gap(right.first):
            return _JAPANESE_COMPOUND  # a particle would stand between two separate nouns
        else:
            join = self._join_by_syntax(left, right)
        has_a_phrase = left.stop - left.first > 1 or right.stop - right.first > 1
        are_nouns = left.probability and right.probability
        return join * (_NOUN_BESIDE_A_PHRASE if has_a_phrase and are_nouns else 1)

    def _ends_with_a_particle(self, unit: Concept) -> bool:
        edges = self.parse.edges
        return bool(edges) and self.language == "ko" and edges[unit.stop - 1][1] < self.words.ends[unit.stop - 1]

    def _join_by_preposition(self, left: Concept, right: Concept) -> float:
        is_linked = self.words.words[left.stop] in _COMPOUND_PREPOSITIONS.get(self.language, ())
        if not is_linked or self._gap(left.stop) != " " or min(left.probability, right.probability) < 0.5:
            return 0.0
        is_attached = left.first - 1 <= self.parse.heads[right.first] < left.stop
        return _BY_PREPOSITION if is_attached and not right.proper else _APART

    def _join_by_syntax(self, left: Concept, right: Concept) -> float:
        heads = self.parse.heads
        before, after = self._first_of_token(left), self._head(right.first, right.stop)
        if right.first <= heads[before] <= right.stop + 1:
            word, modifier, modified = before, left, right
        elif left.first - 2 <= heads[after] < left.stop and heads[after] >= 0:
            word, modifier, modified = after, right, left
        else:
            return _APART
        head = heads[word]
        if not self.is_noun[head] and modified.probability == 0:
            return _APART
        join = self._strength(word, modifier, is_before=modifier is left)
        if modified.probability == 0:  # an adjective stands between the word and its head
            join *= 0.7
        if self.classes[head] == EMPTY and modified.stop - modified.first == 1:
            join *= 0.8 if modifier is left else 0.2
        return join

    def _first_of_token(self, unit: Concept) -> int:
        """The word that bears the unit's relation."""
        word = self._head(unit.first, unit.stop)
        while word > 0 and self.parse.relations[word] == "same":
            word -= 1
        return word

    def _strength(self, word: int, modifier: Concept, is_before: bool) -> float:
        relation = self.parse.relations[word]
        if relation == "compound" or (relation == "flat" and modifier.probability):
            return _COMPOUND * (0.7 if modifier.probability == _EMPTY_NOUN else 1)
        if relation == "amod" and modifier.probability == 0:
            return self._strength_of_adjective(word)
        is_bare = (word, "case") not in self.dependents and (word, "det") not in self.dependents
        if relation not in ("nmod", "poss", "amod") or not is_bare or modifier.probability < 0.5:
            return _APART
        if relation == "poss" and self.language == "ko":
            return _APART
        return _COMPOUND if self.language in _JUXTAPOSING else _BY_CASE

    def _strength_of_adjective(self, word: int) -> float:
        if self._gap(word) in _HYPHENS and self.is_noun[word - 1]:
            return 0.6  # X-linked disorder
        if (word, "advmod") in self.dependents or (word, "conj") in self.dependents:
            return _APART
        spelling = self.words.words[word]
        is_participle = self.parse.tags[word] == "VERB" or (self.language == "en" and spelling.endswith("ed"))
        if is_participle and self.classes[self.parse.heads[word]] == "food":
            return 0.6  # grilled squid
        relational = self.relational.get(spelling, 0.3)
        odds = relational / (1.001 - relational)
        if self.language in WITH_FREQUENCIES and share_of(spelling, self.language) < _COMMON_WORD:
            odds *= _RARE_ADJECTIVE
        if self.classes[self.parse.heads[word]] in (None, "other", "substance"):
            odds *= _ABSTRACT_NOUN
        is_from_a_name = word > 0 and self.words.text[self.words.starts[word]].isupper()
        return _APART + odds / (1 + odds) * _ADJECTIVE * (0.7 if is_from_a_name or is_participle else 1)

    def _concept(self, units: Sequence[Concept], together: float) -> Concept | None:
        first, stop = units[0].first, units[-1].stop
        if units[-1].probability == 0 and self.parse.heads[stop - 1] >= stop:  # it describes a later noun
            return None
        head = self._head(first, stop)
        head_unit = next((unit for unit in units if unit.first <= head < unit.stop), units[-1])
        is_a_thing = (head_unit.probability + max(unit.probability for unit in units)) / 2
        if is_a_thing == 0 or together * is_a_thing < 0.02:
            return None
        proper = None if head_unit.proper is None else min(unit.proper or 0.0 for unit in units)
        return Concept(first, stop, together * is_a_thing, proper, head_unit.kind)
