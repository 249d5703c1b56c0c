"""A corpus's expressions, summed up from its results."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

from phraselens.defaults import KINDS
from phraselens.errors import UsageError
from phraselens.jobs.term_ranks import ranked
from phraselens.languages import guess_language, languages_for
from phraselens.pipeline.choose import checked_kinds
from phraselens.records import Concept, Result, Term
from phraselens.text import normalise
from phraselens.variants import TermKey, key_of, keys_in

log = logging.getLogger("phraselens")
_ARTICLE = re.compile(r"(an?|the|some) +(?=\S+ +\S)")
_NUMBER = re.compile(r"(?i:\d{1,2}|two|three|four|five|six|seven|eight|nine|ten|several|many) +(?=\S+ +.*[^s]s$)")
_POSSESSIVE = re.compile(r"['\u2019]s$")
_GOOD_EXAMPLE_LENGTH = 80
_EVIDENCE_OF_CORPUS = 8.0  # what a term's own sentences need, to overrule the language of all the others
T = TypeVar("T")


@dataclass(slots=True)
class _Tally:
    spellings: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    traits: Counter[tuple[bool | None, str | None]] = field(default_factory=Counter)  # proper, and kind
    evidence: dict[str, float] = field(default_factory=dict)  # for each language
    language: str | None = None
    score: float = 0.0
    documents: list[int] = field(default_factory=list)
    example: tuple[tuple[float, ...], str, Concept] | None = None

    def add(self, concept: Concept, result: Result, document: int) -> None:
        self.spellings[" ".join(concept.text.split())] += 1
        self.traits[concept.proper, concept.kind] += 1
        if concept.labels:
            self.labels.update(filter(None, concept.labels))
        self.score += concept.score
        if self.documents[-1:] != [document]:
            self.documents.append(document)
        merit = len(concept.images), round(concept.score, 1), -abs(len(result.text) - _GOOD_EXAMPLE_LENGTH)
        if not self.example or merit > self.example[0]:
            self.example = merit, result.text, concept

    def absorb(self, other: "_Tally") -> None:
        assert self.example and other.example
        self.spellings += other.spellings
        self.labels += other.labels
        self.traits += other.traits
        self.score += other.score
        self.documents = list({*self.documents, *other.documents})
        self.example = max(self.example, other.example, key=lambda example: example[0])

    @property
    def proper(self) -> bool | None:
        return _commonest(proper for proper, _ in self.traits.elements())

    @property
    def kind(self) -> str | None:
        return _commonest(kind for _, kind in self.traits.elements())

    def as_term(self) -> Term:
        assert self.example
        spellings = [spelling for spelling, _ in self.spellings.most_common()]
        if (plain := _POSSESSIVE.sub("", spellings[0])) in spellings[1:]:
            spellings.sort(key=plain.__ne__)
        count = self.spellings.total()
        _, example, mention = self.example
        return Term(
            term=spellings[0],
            count=count,
            score=float(f"{self.score / count:.6g}"),
            labels=[name for name, _ in self.labels.most_common(3)],
            variants=spellings[1:],
            documents=len(self.documents),
            example=example,
            mention=mention,
            proper=self.proper,
            kind=self.kind,
        )


def terms(results: Iterable[Result], min_count: int = 1, *, kinds: Iterable[str] | str | None = None) -> list[Term]:
    """A row for each term and its variants. Those that are rare in ordinary text come first.

    Args:
        results: Incomplete ones may be wrong, and are left out.
        min_count: Leave out terms with fewer mentions.
        kinds: Give only the terms that most often have one of these kinds.
    """
    tallies = _merged(_by_spelling(results))
    wanted = _checked(kinds, tallies) if kinds else ()
    found = ranked([tally.as_term() for tally in tallies], [tally.language for tally in tallies])
    return [term for term in found if term.count >= min_count and (not wanted or term.kind in wanted)]


def _checked(kinds: Iterable[str] | str, tallies: Sequence[_Tally]) -> Sequence[str]:
    given = {kind for tally in tallies for _, kind in tally.traits if kind}
    if tallies and not given:
        raise UsageError("These results have no kinds. Extract with the default scorer, or leave out --kind.")
    if given and given <= set(KINDS):
        return checked_kinds(kinds, KINDS)
    # Results do not list the kinds of a user's own scorer, and this text may just lack one.
    wanted = [kinds] if isinstance(kinds, str) else list(kinds)
    for kind in wanted:
        if given and kind not in given:
            log.warning("No concept has the kind %r. These results have %s.", kind, ", ".join(sorted(given)))
    return wanted


def _by_spelling(results: Iterable[Result]) -> dict[str, _Tally]:
    """Each with its language. A term that a list tagged goes by that list's spelling, which may join synonyms."""
    tallies = defaultdict[str, _Tally](_Tally)
    sentences_by_language = Counter[str]()
    documents = groupby((result for result in results if result.is_sound), lambda x: (x.sentence.file, x.id))
    for document, (_, in_document) in enumerate(documents):
        for result in in_document:
            guesses: dict[Sequence[str], tuple[str, float] | None] = {}  # one for each script
            for concept in result.concepts:
                tally = tallies[concept.parts.get("term", concept.text)]
                tally.add(concept, result, document)
                if (languages := languages_for(concept.text)) not in guesses:
                    guesses[languages] = guess_language(result.text, languages)
                if guess := guesses[languages]:
                    language, lead = guess
                    tally.evidence[language] = tally.evidence.get(language, 0.0) + lead
            sentences_by_language.update(guess[0] for guess in guesses.values() if guess)

    for spelling, tally in tallies.items():
        tally.language = _language_of(tally, languages_for(spelling), sentences_by_language)
    return tallies


def _language_of(tally: _Tally, languages: Sequence[str], sentences: Counter[str]) -> str | None:
    total = 1 + sum(map(sentences.__getitem__, languages))

    def support(language: str) -> float:
        return tally.evidence.get(language, 0.0) + _EVIDENCE_OF_CORPUS * sentences[language] / total

    return max(languages, key=support, default=None)


def _merged(by_spelling: dict[str, _Tally]) -> list[_Tally]:
    by_key: dict[tuple[str, TermKey], _Tally] = {}
    by_lower_case: dict[tuple[str, str], _Tally] = {}  # whichever language its sentences seemed to be in
    commonest_first = sorted(by_spelling, key=lambda spelling: -by_spelling[spelling].spellings.total())
    keys = dict(_keys(by_spelling))
    for spelling in commonest_first:
        tally = by_spelling[spelling]
        sense = _sense(spelling, keys[spelling], tally)
        lower_case = sense, normalise(spelling)
        target = by_lower_case.get(lower_case) or by_key.setdefault((sense, keys[spelling]), tally)
        by_lower_case[lower_case] = target
        if target is not tally:
            target.absorb(tally)

    # "two tennis rackets" joins "tennis racket", and "Three Rivers" stays.
    for (sense, key), tally in list(by_key.items()):
        bare = {key_of(rest) if (rest := _without_opening(x)) != x else key for x in tally.spellings}
        if len(bare) == 1 and (bare_key := bare.pop()) != key and (sense, bare_key) in by_key:
            tally.spellings = Counter(map(_without_opening, tally.spellings.elements()))
            by_key[sense, bare_key].absorb(by_key.pop((sense, key)))
    return list(by_key.values())


def _sense(spelling: str, key: TermKey, tally: _Tally) -> str:
    """Variants must share this. It keeps "Apple" from "apple", and "Williams" from "William"."""
    if len(key.words) > 1 or not tally.proper:
        return ""
    if tally.kind == "person" and tally.language == "en":
        return normalise(_POSSESSIVE.sub("", spelling))
    return "name"


def _keys(by_spelling: dict[str, _Tally]) -> Iterator[tuple[str, TermKey]]:
    by_language = defaultdict(list)
    for spelling, tally in by_spelling.items():
        by_language[tally.language].append(spelling)
    for language, spellings in by_language.items():
        yield from zip(spellings, keys_in(language, spellings), strict=True)


def _without_opening(spelling: str) -> str:
    opening = _ARTICLE.match(spelling[:1].lower() + spelling[1:]) or _NUMBER.match(spelling)
    return spelling[opening.end() :] if opening else spelling


def _commonest(values: Iterable[T | None]) -> T | None:
    counts = Counter(value for value in values if value is not None)
    return max(counts, key=counts.__getitem__, default=None)
