"""Edges inside a word, where a particle or an article is written onto it: 서울에서 gives 서울."""

import numpy as np
import regex

from phraselens.chunks import Chunk, Spans
from phraselens.text import ATTACHING_SCRIPTS, normalise

_WHOLE_CHARACTERS = regex.compile(r"\P{M}.*")  # a vowel sign or an accent stays with its letter


def without_particles(chunk: Chunk, spans: Spans, prefixes: np.ndarray, suffixes: np.ndarray) -> Spans:
    """`prefixes` and `suffixes` count normalised characters, for each span. The user's own tokens are never cut."""
    starts, ends = spans.start.copy(), spans.end.copy()
    for span in np.flatnonzero(prefixes + suffixes).tolist():
        sentence = chunk.sentences[spans.sentence[span]]
        if sentence.tokens:
            continue
        text = sentence.text[starts[span] : ends[span]]
        first_word = chunk.all_words[spans.first[span]]
        last_word = chunk.all_words[spans.first[span] + spans.length[span] - 1]
        prefix, suffix = int(prefixes[span]), int(suffixes[span])
        if not 0 < prefix < len(first_word) or not _can_cut(first_word, prefix, first_word[:prefix]):
            prefix = 0
        room = len(last_word) - (prefix if spans.length[span] == 1 else 0)
        if not 0 < suffix < room or not _can_cut(last_word, -suffix, last_word[-suffix:]):
            suffix = 0
        if prefix:
            starts[span] += next((at for at in range(len(text)) if normalise(text[:at]) == first_word[:prefix]), 0)
        if suffix:
            ends[span] -= next((at for at in range(1, len(text)) if normalise(text[-at:]) == last_word[-suffix:]), 0)
    return spans._replace(start=starts, end=ends)


def _can_cut(word: str, place: int, particle: str) -> bool:
    return bool(ATTACHING_SCRIPTS.fullmatch(particle) and _WHOLE_CHARACTERS.match(word[place:]))
