"""Step 6: which spans win. The highest score does, then the span with fewer words, then the earlier.

With the network, a single word gives way to a likely compound that holds it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phraselens.chunks import Spans
from phraselens.errors import UsageError, did_you_mean
from phraselens.proposing.proposal import Proposal
from phraselens.scoring.registry import Defaults

Top = int | str | None  # a number, "auto" for the default, or "all" or None for no limit
Kinds = Iterable[str] | str | None


class MinScores(NamedTuple):
    of_first: float
    of_others: float
    of_one_word: float

    @classmethod
    def by_default(cls, defaults: Defaults, top: int | None) -> "MinScores":
        of_first = defaults.min_score if top else defaults.min_score_of_several
        return cls(of_first, defaults.min_score_of_several, defaults.min_score_of_one_word)


@dataclass(frozen=True)
class Choice:
    """How many answers a sentence gets, and what is shown beside them. `top` of None has no limit."""

    top: int | None
    min_scores: MinScores
    # Given a --min-score, a sentence with a span that passes these is `ok`, even if it has no answer.
    default_min_scores: MinScores | None
    explain: bool
    runners_up: int
    kinds: Sequence[str] = ()  # if any, only spans of these are shown
    share_for_compound: float | None = None  # as in `Defaults`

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
            min_scores = MinScores.by_default(defaults, top)
            default_min_scores = None
        else:
            min_scores = MinScores(min_score, min_score, min_score)
            default_min_scores = MinScores.by_default(defaults, top or defaults.top)
        wanted = checked_kinds(kinds, defaults.kinds) if kinds else ()
        return cls(top, min_scores, default_min_scores, explain, runners_up, wanted, defaults.share_for_compound)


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
    scored = _ScoredSpans(totals, spans.start.tolist(), spans.end.tolist(), spans.length.tolist())
    # `top` counts last where winners are filtered or sorted afterwards.
    # A span of another kind still wins its words, or a poor rival would take its place.
    top = None if choice.kinds or choice.share_for_compound else choice.top
    precedence = spans.length if proposal.precedence is None else proposal.precedence
    answers = {}
    others = {}
    for sentence, ranking in _rankings(spans, _standings(spans, totals, choice), precedence):
        winners = scored.best_without_overlap(ranking, top, choice.min_scores)
        has_something = bool(winners)
        if choice.default_min_scores and not winners:
            has_something = bool(scored.best_without_overlap(ranking, 1, choice.default_min_scores))
        if choice.share_for_compound:  # the contest is over, so the scores alone give the order
            winners.sort(key=totals.__getitem__, reverse=True)
            ranking.sort(key=totals.__getitem__, reverse=True)
        if choice.kinds:
            ranking = [span for span in ranking if proposal.kinds[span] in choice.kinds]
            winners = [span for span in winners if proposal.kinds[span] in choice.kinds]
        winners = winners[: choice.top]
        if has_something:
            answers[sentence] = winners
        if choice.explain:
            others[sentence] = ranking
        elif choice.runners_up:
            losers = [span for span in ranking[: len(winners) + choice.runners_up] if span not in winners]
            others[sentence] = losers[: choice.runners_up]
    return Chosen(answers, others)


def _standings(spans: Spans, totals: Sequence[float], choice: Choice) -> np.ndarray:
    """The scores, but with each word that gives way just behind its compound. It still wins if that loses."""
    scores = np.array(totals, np.float64)
    if not choice.share_for_compound or not spans.size:
        return scores
    best_compound = np.zeros((spans.first + spans.length).max())  # for each word
    for place in range(spans.length.max()):
        is_compound = (spans.length > max(place, 1)) & (scores >= choice.min_scores.of_others)
        np.maximum.at(best_compound, spans.first[is_compound] + place, scores[is_compound])
    compound = best_compound[spans.first]
    gives_way = (spans.length == 1) & (compound >= choice.share_for_compound * scores) & (compound <= scores)
    return np.where(gives_way, np.nextafter(compound, 0), scores)


def _rankings(spans: Spans, standings: np.ndarray, precedence: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Each sentence that has spans, with those from best to worst. `precedence` breaks ties."""
    order = np.lexsort((spans.first, precedence, -standings, spans.sentence)).tolist()
    start = 0
    for sentence, count in enumerate(np.bincount(spans.sentence).tolist()):
        if count:
            yield sentence, order[start : start + count]
            start += count


class _ScoredSpans(NamedTuple):
    totals: Sequence[float]
    starts: list[int]
    ends: list[int]
    lengths: list[int]

    def best_without_overlap(self, ranking: Iterable[int], top: int | None, min_scores: MinScores) -> list[int]:
        """Overlap goes by characters, since one character can normalise to two words, as ℅ does."""
        totals, starts, ends, lengths = self
        winners: list[int] = []
        taken = 0  # a mask, with a bit for each character of the sentence
        min_score = min_scores.of_first
        for span in ranking:
            if totals[span] < min_score:
                break
            if lengths[span] == 1 and totals[span] < min_scores.of_one_word:
                continue
            mask = (1 << ends[span]) - (1 << starts[span])
            if not taken & mask:
                winners.append(span)
                if len(winners) == top:
                    break
                taken |= mask
                min_score = min_scores.of_others
        return winners
