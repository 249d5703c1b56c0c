"""Step 6: which spans win. The highest score does, then the span with fewer words, then the earlier."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from phraselens.chunks import Spans
from phraselens.errors import UsageError, did_you_mean
from phraselens.proposing.proposal import Proposal
from phraselens.scoring.registry import Defaults

Top = int | str | None  # a number, "auto" for the default, or "all" or None for no limit
Kinds = Iterable[str] | str | None


@dataclass(frozen=True)
class Choice:
    """How many answers a sentence gets, and what is shown beside them. `top` of None has no limit."""

    top: int | None
    min_score_of_first: float
    min_score_of_others: float
    min_score_of_one_word: float
    something_to_find: float  # a sentence with a span that scores this much is `ok`, even if it has no answer
    explain: bool
    runners_up: int
    kinds: Sequence[str] = ()  # if any, only spans of these are shown

    @classmethod
    def of(
        cls,
        defaults: Defaults,
        top: Top = "auto",
        min_score: float | None = None,
        explain: bool = False,
        runners_up: int | None = None,
        kinds: Kinds = None,
    ) -> "Choice":
        """The user's options, with a scorer's defaults for those that were left out."""
        if top == "auto":
            top = defaults.top
        elif top == "all":
            top = None
        if top is not None and (isinstance(top, str) or top < 1):
            raise UsageError("--top takes a number from 1, or `all`.")

        if runners_up is None:
            runners_up = defaults.runners_up
        elif runners_up < 0:
            raise UsageError("--runners-up takes a number from 0.")
        elif runners_up and explain:
            raise UsageError("--explain shows every span in place of the runners-up. Leave out --runners-up.")

        if min_score is None:
            min_score_of_others = defaults.min_score_of_several
            min_score_of_first = defaults.min_score if top else min_score_of_others
            min_score_of_one_word = defaults.min_score_of_one_word
            something_to_find = math.inf
        else:
            min_score_of_first = min_score_of_others = min_score_of_one_word = min_score
            something_to_find = defaults.min_score
        wanted = checked_kinds(kinds, defaults.kinds) if kinds else ()
        min_scores = min_score_of_first, min_score_of_others, min_score_of_one_word
        return cls(top, *min_scores, something_to_find, explain, runners_up, wanted)


def checked_kinds(kinds: Iterable[str] | str, known: Sequence[str]) -> Sequence[str]:
    if not known:
        raise UsageError("Only the default scorer, and one that `fit` made of it, give kinds. Leave out --kind.")
    wanted = sorted({kinds} if isinstance(kinds, str) else set(kinds))
    for kind in wanted:
        if kind not in known:
            raise UsageError(f"There is no kind {kind!r}. {did_you_mean(kind, known)}Use {', '.join(known)}.")
    return wanted


class Chosen(NamedTuple):
    """Spans by sentence, best first."""

    answers: Mapping[int, Sequence[int]]  # only for the sentences that have something to find
    others: Mapping[int, Sequence[int]]  # with `explain` every span, and else the runners-up


def choose(spans: Spans, totals: Sequence[float], proposal: Proposal, choice: Choice) -> Chosen:
    starts = spans.start.tolist()
    ends = spans.end.tolist()
    # A span of another kind still wins its words, or a poor rival would take its place.
    before_kinds = replace(choice, top=None) if choice.kinds else choice
    is_too_doubtful = ((spans.length == 1) & (np.array(totals) < choice.min_score_of_one_word)).tolist()
    answers = {}
    others = {}
    for sentence, ranking in _rankings(spans, totals, proposal.precedence):
        candidates = filterfalse(is_too_doubtful.__getitem__, ranking)
        winners = _best_without_overlap(candidates, totals, starts, ends, before_kinds)
        has_something = bool(winners) or totals[ranking[0]] >= choice.something_to_find
        if choice.kinds:
            ranking = [span for span in ranking if proposal.kinds[span] in choice.kinds]
            winners = [span for span in winners if proposal.kinds[span] in choice.kinds][: choice.top]
        if has_something:
            answers[sentence] = winners
        if choice.explain:
            others[sentence] = ranking
        elif choice.runners_up:
            losers = [span for span in ranking[: len(winners) + choice.runners_up] if span not in winners]
            others[sentence] = losers[: choice.runners_up]
    return Chosen(answers, others)


def _rankings(spans: Spans, totals: Sequence[float], precedence: np.ndarray | None) -> Iterator[tuple[int, list[int]]]:
    """Each sentence that has spans, with those from best to worst. `precedence` breaks ties in place of the length."""
    precedence = spans.length if precedence is None else precedence
    order = np.lexsort((spans.first, precedence, np.negative(totals), spans.sentence)).tolist()
    start = 0
    for sentence, count in enumerate(np.bincount(spans.sentence).tolist()):
        if count:
            yield sentence, order[start : start + count]
            start += count


def _best_without_overlap(
    ranking: Iterable[int], totals: Sequence[float], starts: list[int], ends: list[int], choice: Choice
) -> list[int]:
    """Overlap goes by characters, since one character can normalise to two words, as ℅ does."""
    winners: list[int] = []
    taken = 0  # a mask, with a bit for each character of the sentence
    min_score = choice.min_score_of_first
    for span in ranking:
        if totals[span] < min_score:
            break
        mask = (1 << ends[span]) - (1 << starts[span])
        if not taken & mask:
            winners.append(span)
            if len(winners) == choice.top:
                break
            taken |= mask
            min_score = choice.min_score_of_others
    return winners
