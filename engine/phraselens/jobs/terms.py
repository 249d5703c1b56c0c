"""A corpus's expressions, summed up from its results."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from phraselens.records import Concept, Result, Term
from phraselens.text import segment
from phraselens.variants import TermKey, key_of

_ARTICLE = re.compile(r"(an?|the|some) +(?=\S+ +\S)")
_NUMBER = re.compile(r"(?i:\d{1,2}|two|three|four|five|six|seven|eight|nine|ten|several|many) +(?=\S+ +.*[^s]s$)")
_POSSESSIVE = re.compile(r"['\u2019]s$")
_RAREST, _COMMONEST = 1e-6, 1e-3  # of a word's share in ordinary English
_GOOD_EXAMPLE_LENGTH = 80


@dataclass(slots=True)
class _Tally:
    spellings: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    score: float = 0.0
    documents: list[int] = field(default_factory=list)
    example: tuple[tuple[float, ...], str, Concept] | None = None

    def add(self, concept: Concept, result: Result, document: int) -> None:
        self.spellings[" ".join(concept.text.split())] += 1
        if concept.labels:
            self.labels.update(filter(None, concept.labels))
        self.score += concept.score
        if self.documents[-1:] != [document]:
            self.documents.append(document)
        merit = len(concept.images), round(concept.score, 1), -abs(len(result.text) - _GOOD_EXAMPLE_LENGTH)
        if not self.example or merit > self.example[0]:
            self.example = merit, result.text, concept

    def absorb(self, other: "_Tally") -> None:
        self.spellings.update(_without_opening(spelling) for spelling in other.spellings.elements())
        self.labels += other.labels
        self.score, self.documents = self.score + other.score, list({*self.documents, *other.documents})

    def as_term(self) -> Term:
        assert self.example
        spellings, count = [spelling for spelling, _ in self.spellings.most_common()], self.spellings.total()
        if (plain := _POSSESSIVE.sub("", spellings[0])) in spellings[1:]:
            spellings.sort(key=plain.__ne__)
        score, labels = float(f"{self.score / count:.6g}"), [name for name, _ in self.labels.most_common(3)]
        return Term(spellings[0], count, score, labels, spellings[1:], len(self.documents), *self.example[1:])


def terms(results: Iterable[Result], min_count: int = 1) -> list[Term]:
    """A row for each term and its variants, the text's own first. Incomplete results may be wrong, and are left out."""
    tallies, keys = defaultdict[TermKey, _Tally](_Tally), dict[str, TermKey]()
    documents = groupby((result for result in results if result.is_sound), lambda x: (x.sentence.file, x.id))
    for document, (_, own) in enumerate(documents):
        for result, concept in ((x, span) for x in own for span in x.concepts):
            spelling = concept.parts.get("term", concept.text)  # tagged by a list, which may join synonyms
            tallies[keys.get(spelling) or keys.setdefault(spelling, key_of(spelling))].add(concept, result, document)
    for key, tally in list(tallies.items()):  # "two tennis rackets" joins "tennis racket", and "Three Rivers" stays
        bare = {key_of(rest) if (rest := _without_opening(x)) != x else key for x in tally.spellings}
        if len(bare) == 1 and (target := bare.pop()) != key and target in tallies:
            tallies[target].absorb(tallies.pop(key))
    found = (tally.as_term() for tally in tallies.values() if tally.spellings.total() >= min_count)
    return sorted(found, key=lambda term: (-_weight(term), term.term))


def _without_opening(spelling: str) -> str:
    opening = _ARTICLE.match(spelling[:1].lower() + spelling[1:]) or _NUMBER.match(spelling)
    return spelling[opening.end() :] if opening else spelling


def _weight(term: Term) -> float:
    """Its score, how often and how widely it is used, and how rare its words are in ordinary English."""
    from wordfreq import get_frequency_dict

    shares = [get_frequency_dict("en", "small").get(word, 0) for word in segment(term.term).words] or [0]
    rarities = [math.log10(_COMMONEST / min(max(share, _RAREST), _COMMONEST)) for share in shares]
    return term.score * math.log(0.5 + math.sqrt(term.count * term.documents)) * (0.1 + max(rarities) + min(rarities))
