"""Step 2: searching for every span, or for the scorer's shortlist."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from phraselens.contracts import NOT_FOUND, Failure, Found, Needs, Search, Shortlist, SourceTraits
from phraselens.pipeline.spans import Chunk, Spans
from phraselens.text import Words
from phraselens_models.streams import Recent

MAX_SPANS = 100_000
_REMEMBERED = 100_000

Answers = Mapping[str, Found | Failure]
Ask = Callable[[Iterable[str]], Answers]


@dataclass(frozen=True)
class Retrieved:
    """The shortlist or the spans that were not found empty, and each phrase's answer. `errors` are by sentence."""

    spans: Spans
    single_words: Mapping[int, Sequence[str]]
    answers: Answers
    errors: Mapping[int, str]

    def failures(self, answers: Answers) -> dict[int, str]:
        """For each sentence that needs a phrase that failed among these answers, the first reason."""
        failed = {phrase: answer.reason for phrase, answer in answers.items() if type(answer) is Failure}
        reasons: dict[int, str] = {}
        if failed:
            spans = zip(self.spans.sentence, self.spans.phrase, strict=True)
            words = ((number, word) for number, found in self.single_words.items() for word in found)
            for number, phrase in (*spans, *words):
                if phrase in failed:
                    reasons.setdefault(number, f'the search for "{phrase}" failed: {failed[phrase]}')
        return reasons


def retrieve(chunk: Chunk, shortlist: Shortlist | None, ask: Ask, needs: Needs, source: SourceTraits) -> Retrieved:
    phrase_of = Words.query if source.is_remote else Words.phrase
    if shortlist:
        places = zip(shortlist.sentence, shortlist.first, shortlist.length, strict=True)
        phrases = [phrase_of(chunk.words[number], first, first + length) for number, first, length in places]
        spans = Spans(shortlist.sentence, shortlist.first, shortlist.length, phrases)
        answers, errors = ask(phrases), chunk.errors
    else:
        spans, answers, errors = _grow(chunk, ask, phrase_of, source)
    single_words = _words_inside(spans, answers, chunk) if needs.words else {}
    return Retrieved(spans, single_words, {**answers, **ask(chain(*single_words.values()))}, errors)


def _grow(
    chunk: Chunk, ask: Ask, phrase_of: Callable[[Words, int, int], str], source: SourceTraits
) -> tuple[Spans, Answers, dict[int, str]]:
    """Every span, grown a word at a time while the spans inside it have hits."""
    spans, answers, errors = Spans([], [], [], []), dict[str, Found | Failure](), dict(chunk.errors)
    # For each sentence, the first words of the runs of the current length that may still have hits.
    alive: dict[int, Sequence[int]] = {number: range(len(words.words)) for number, words in enumerate(chunk.words)}
    tried = [0] * len(chunk.words)
    for length in range(1, chunk.rules.longest(source.is_remote) + 1):
        phrases: dict[int, dict[int, str]] = {}
        for number, firsts in alive.items():
            tried[number] += len(firsts)
            if tried[number] > MAX_SPANS:
                errors[number] = f"more than the limit of {MAX_SPANS:,} spans; use --max-words"
            elif allowed := chunk.allowed(number, firsts, length):
                words = chunk.words[number]
                phrases[number] = {first: phrase_of(words, first, first + length) for first in allowed}
        asked = ask(chain.from_iterable(map(dict.values, phrases.values())))
        answers |= {phrase: answer for phrase, answer in asked.items() if answer != NOT_FOUND}
        for number, own in phrases.items():
            found = {first: phrase for first, phrase in own.items() if phrase in answers}
            spans.sentence.extend([number] * len(found))
            spans.first.extend(found)
            spans.phrase.extend(found.values())
            if len(found) < len(own) and not chunk.rules.exhaustive and length >= source.unpruned:
                alive[number] = [first for first in alive[number] if first in found or first not in own]
        spans.length.extend([length] * (len(spans.first) - len(spans.length)))
        longer = {
            number: chunk.within_sentence(number, _one_word_longer(firsts), length + 1)
            for number, firsts in alive.items()
            if number not in errors
        }
        if not (alive := {number: firsts for number, firsts in longer.items() if firsts}):
            break
    return spans.where([number not in errors for number in spans.sentence]), answers, errors


def _one_word_longer(firsts: Sequence[int]) -> list[int]:
    """A longer run can have hits only if both of the runs inside it can."""
    return [first for first, following in pairwise(firsts) if following == first + 1]


def _words_inside(spans: Spans, answers: Answers, chunk: Chunk) -> dict[int, list[str]]:
    inside: dict[int, set[str]] = {}
    for number, first, length, phrase in zip(*spans, strict=True):
        if answers[phrase] != NOT_FOUND:
            inside.setdefault(number, set()).update(chunk.words[number].words[first : first + length])
    return {number: sorted(words) for number, words in inside.items()}


class Searcher:
    """Asks for each phrase once."""

    def __init__(self, search: Search, depth: int) -> None:
        self.search, self.depth = search, depth
        self._answers = Recent[str, Found | Failure](_REMEMBERED)

    def ask(self, phrases: Iterable[str], on_answer: Callable[[Found | Failure], None] | None = None) -> Answers:
        def announced(new: list[str]) -> Iterable[Found | Failure]:
            answers = self.search(new, self.depth)
            return (on_answer(answer) or answer for answer in answers) if on_answer else answers

        return self._answers.get(phrases, announced)
