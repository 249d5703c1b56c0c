"""The part of the user's gold that a fit can use. All the rest is reported."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from phraselens.chunks import Chunk, SpanLengths
from phraselens.errors import UsageError
from phraselens.inputs.gold import Gold
from phraselens.training.folds import FOLDS
from phraselens.training.targets import Offsets, words_at

log = logging.getLogger("phraselens")


def usable_gold(gold: Sequence[Gold], lengths: SpanLengths) -> list[Gold]:
    """Each distinct sentence that has a span of these lengths."""
    problems = defaultdict[str, list[str]](list)  # the cases of each
    last_entries = {item.sentence.text: item for item in gold}
    for item in gold:
        if _marks_of(item) != _marks_of(last_entries[item.sentence.text]):
            problems["Sentences left out, since they are repeated later with other marks"].append(_named(item))

    distinct = list(last_entries.values())
    chunk = Chunk([item.sentence for item in distinct])
    has_a_span = set(chunk.sentence_of_word[chunk.grid(lengths).any(axis=1)].tolist())
    usable_answers = 0
    for number, item in enumerate(distinct):
        if number not in has_a_span:
            cause = chunk.errors.get(number, f"too short for a span of {lengths.shortest} words; see --min-words")
            problems[f"Sentences left out ({cause})"].append(_named(item))
            continue
        right, wrong = _marks_of(item)
        for offsets in sorted(right | wrong):
            if reason := _why_unusable(chunk, number, offsets, lengths):
                problems[f"Marked spans that cannot be answers ({reason})"].append(_quoted(item, offsets))
            elif offsets in right:
                usable_answers += 1
            if offsets in right and offsets in wrong:
                problems["Spans marked both right and wrong, and taken as right"].append(_quoted(item, offsets))
    for problem, cases in problems.items():
        log.warning("%s: %d. The first is %s.", problem, len(cases), cases[0])

    answers = sum(len(item.spans) for item in distinct)
    if answers and not usable_answers:
        advice = f"Answers have {lengths.shortest} to {lengths.longest} words; see --min-words and --max-words."
        raise UsageError(f"None of the {answers:,} gold spans can be an answer. {advice}")
    if len(has_a_span) < FOLDS:
        raise UsageError(f"`fit` needs at least {FOLDS} different sentences, and does better with 50.")
    return [item for number, item in enumerate(distinct) if number in has_a_span]


def _marks_of(item: Gold) -> tuple[set[Offsets], set[Offsets]]:
    return set(item.spans), set(item.wrong or ())


def _why_unusable(chunk: Chunk, sentence: int, offsets: Offsets, lengths: SpanLengths) -> str | None:
    first, length = words_at(chunk.words[sentence], offsets)
    if length < 1:
        return "no word in them"
    if length > lengths.longest:
        return f"more than {lengths.longest} words"
    first_in_chunk = np.array(chunk.first_words[sentence] + first)
    if chunk.allows(first_in_chunk, length, lengths.shortest):
        return None
    if length < lengths.shortest:
        return f"fewer than {lengths.shortest} words; see --min-words"
    return "across the end of a sentence, or part of a token"


def _named(item: Gold) -> str:
    return f"id {item.sentence.id}"


def _quoted(item: Gold, offsets: Offsets) -> str:
    start, end = offsets
    return f"{item.sentence.text[start:end]!r:.80} in {_named(item)}"
