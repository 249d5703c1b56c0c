"""Annotated sentences as the arrays that the network is fitted on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from network.annotating import Annotated
from phraselens.chunks import Chunk, SpanLengths
from phraselens.defaults import KINDS
from phraselens.proposing.network.blocks import sentence_lengths
from phraselens.proposing.network.concepts import LONGEST_FITTED, PREFIX_LENGTHS, SUFFIX_LENGTHS
from phraselens.proposing.network.vocabulary import Speller, WordFeatures
from phraselens.records import Sentence
from phraselens.text import ATTACHING_SCRIPTS, normalise

UNKNOWN = -1
_LONGEST_SENTENCE = 200


class Targets(NamedTuple):
    """Words x lengths, but for the last two, which have an entry for each word."""

    probability: np.ndarray
    weight: np.ndarray  # how much `probability` counts
    no_name: np.ndarray  # where that is not known, how sure it is that the span is at least no name
    proper: np.ndarray
    kind: np.ndarray
    prefix: np.ndarray
    suffix: np.ndarray


class Examples(NamedTuple):
    words: WordFeatures
    targets: Targets
    sentence_lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        words, targets, lengths = zip(*parts, strict=True)
        return cls(
            WordFeatures._make(map(np.concatenate, zip(*words, strict=True))),
            Targets._make(map(np.concatenate, zip(*targets, strict=True))),
            np.concatenate(lengths),
        )


def examples_of(sentences: Sequence[Annotated], speller: Speller) -> Examples:
    chunk = Chunk([Sentence(sentence.words.text) for sentence in sentences])
    allowed = chunk.grid(SpanLengths(1, LONGEST_FITTED))
    probability = np.zeros(allowed.shape, np.float16)
    proper = np.full(allowed.shape, UNKNOWN, np.float16)
    kind = np.full(allowed.shape, UNKNOWN, np.int8)
    prefix, suffix = np.full((2, len(allowed)), UNKNOWN, np.int8)
    is_unknown, is_in_a_concept = np.zeros((2, len(allowed)), bool)

    for sentence, offset in zip(sentences, chunk.first_words, strict=True):
        for word in sentence.unknown:
            is_unknown[offset + word] = True
        for concept in sentence.concepts:
            is_in_a_concept[offset + concept.first : offset + concept.stop] = True
            if concept.stop - concept.first > LONGEST_FITTED:
                is_unknown[offset + concept.first : offset + concept.stop] = True
                continue
            span = offset + concept.first, concept.stop - concept.first - 1
            probability[span] = concept.probability
            proper[span] = UNKNOWN if concept.proper is None else concept.proper
            kind[span] = KINDS.index(concept.kind) if concept.kind else UNKNOWN
            if sentence.edges and concept.probability > 0.3:
                prefix[offset + concept.first] = _particles(sentence, concept.first)[0]
                suffix[offset + concept.stop - 1] = _particles(sentence, concept.stop - 1)[1]

    is_usable = allowed & ~_touches(is_unknown)
    is_parsed = np.array([sentence.is_parsed for sentence in sentences])[chunk.sentence_of_word, None]
    is_judged = is_usable & (is_parsed | _touches(is_in_a_concept))
    words = speller.features(chunk)
    # Most sets leave the names of works and products unmarked.
    sure_of_names = np.array([sentence.sure_of_names for sentence in sentences])[chunk.sentence_of_word]
    is_capital = (words.marks & 1 > 0) & np.roll(chunk.words_left > 1, 1)
    no_name = (is_usable & ~is_judged) * (sure_of_names * np.where(is_capital, 0.4, 1))[:, None]
    targets = Targets(
        probability, is_judged.astype(np.float16), no_name.astype(np.float16), proper, kind, prefix, suffix
    )
    return Examples(words, targets, sentence_lengths(chunk.words_left, _LONGEST_SENTENCE))


def _touches(flags: np.ndarray) -> np.ndarray:
    """Words x lengths: whether a span holds a flagged word."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(flags, (0, LONGEST_FITTED - 1)), LONGEST_FITTED)
    return np.logical_or.accumulate(windows, axis=1)


def _particles(sentence: Annotated, word: int) -> tuple[int, int]:
    """How many characters lie before and after the noun in a word."""
    text, words, starts, ends = sentence.words
    if word not in sentence.edges or not ATTACHING_SCRIPTS.search(words[word]):
        return UNKNOWN, UNKNOWN
    start, end = sentence.edges[word]
    before, after = len(normalise(text[starts[word] : start])), len(normalise(text[end : ends[word]]))
    return (before if before < PREFIX_LENGTHS else UNKNOWN), (after if after < SUFFIX_LENGTHS else UNKNOWN)
