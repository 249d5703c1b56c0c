"""Which terms are most typical of a corpus."""

import math
from collections import Counter
from collections.abc import Sequence

from phraselens.languages import share_of
from phraselens.records import Term
from phraselens.text import segment
from phraselens.variants import spellings_of

_RAREST, _COMMONEST = 1e-6, 1e-3  # of a word's share in ordinary text
# Each multiplies a term's weight.
_SEVERAL_WORDS, _NAME_OF_A_THING, _SYMBOL = 1.6, 2.2, 0.4
_FAMILY_EXPONENT = 0.15


def ranked(terms: Sequence[Term], languages: Sequence[str | None]) -> list[Term]:
    """The most typical first. `languages` has an entry for each term."""
    segmented = [segment(term.term) for term in terms]
    terms_with_word = Counter(word for words in segmented for word in set(words.words))
    weights = {}
    for term, words, language in zip(terms, segmented, languages, strict=True):
        family = max(map(terms_with_word.__getitem__, words.words), default=1)
        weights[term.term] = _weight(term, spellings_of(words) or [""], language, family)
    return sorted(terms, key=lambda term: (-weights[term.term], term.term))


def _weight(term: Term, words: list[str], language: str | None, family: int) -> float:
    """`family` is how many terms share one of its words, as many in a field do."""
    rarities = [math.log10(_COMMONEST / min(max(share_of(word, language), _RAREST), _COMMONEST)) for word in words]
    rarity = 0.1 + max(rarities) + min(rarities)
    use = math.log(2 + math.sqrt(term.count * term.documents))
    weight = term.score * rarity * use * family**_FAMILY_EXPONENT
    if len(words) > 1:
        weight *= _SEVERAL_WORDS
    if (term.proper and term.kind != "person") or term.term.isupper():
        weight *= _NAME_OF_A_THING
    if any(character.isdigit() or character == "_" for character in term.term):
        weight *= _SYMBOL
    return weight
