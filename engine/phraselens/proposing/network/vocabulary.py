"""The tokenizer, the vectors and the dictionaries that ship in the wheel, and the features that they give a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from torch import Tensor

from phraselens.chunks import Chunk
from phraselens.proposing.network.hashing import WordHashes, shortened
from phraselens.proposing.network.lexicon import Listed, phrase_codes, stem_hashes, word_codes
from phraselens.proposing.network.marks import marks_of

VOCABULARY = Path(__file__).with_name("vocabulary.safetensors")
PIECE_SIZE, AFFIX_SIZE, AFFIX_BITS = 128, 32, 17
VECTOR_SIZE = 3 * PIECE_SIZE + 2 * AFFIX_SIZE
TABLE_STEP = 0.25  # the tables hold whole multiples of this
CODES, CODE_VALUES = 10, 20
WORD_CODES, PHRASE_CODES = slice(0, 4), slice(6, 10)  # those that come from the dictionaries
NO_PIECE = 1  # the tokenizer's start symbol, which no word holds; its vector is zero
_MIDDLE_PIECES = 3
_PREFIXES, _SUFFIXES = (1, 2, 3), (1, 2, 3, 4)  # lengths
_MOST_CHARACTERS = 60


class WordFeatures(NamedTuple):
    """A row for each word."""

    pieces: np.ndarray  # the first, the last, and a few of those between
    affixes: np.ndarray
    codes: np.ndarray  # small numbers: the word's length, and what the dictionaries say
    marks: np.ndarray  # bits for its case and the punctuation around it

    def take(self, places: np.ndarray) -> "WordFeatures":
        return WordFeatures._make(column[places] for column in self)


@dataclass(frozen=True)
class Speller:
    """Gives words their features. It knows no language: a word's case is folded, and comes back as a mark."""

    tokenizer: SentencePieceProcessor
    nouns: Listed
    phrases: Listed

    def features(self, chunk: Chunk) -> WordFeatures:
        numbers = dict(zip(dict.fromkeys(chunk.all_words), count()))
        rows = np.fromiter(map(numbers.__getitem__, chunk.all_words), np.int64, len(chunk.all_words))
        distinct = [word[:_MOST_CHARACTERS] for word in numbers]
        hashes = WordHashes(distinct)
        pieces, piece_counts = self._pieces(distinct)

        of_spelling = [*word_codes(hashes, self.nouns), hashes.lengths, piece_counts]
        of_context = phrase_codes(stem_hashes(distinct)[rows], chunk.words_left, self.phrases)
        codes = np.stack([column[rows] for column in of_spelling] + of_context, axis=1)
        codes = np.minimum(codes, CODE_VALUES - 1).astype(np.uint8)
        marks = np.fromiter(chain.from_iterable(map(marks_of, chunk.words)), "<i8", len(rows))
        return WordFeatures(pieces[rows], _affixes(hashes)[rows], codes, marks)

    def _pieces(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        by_word = self.tokenizer.encode(words, num_threads=1)
        counts = np.fromiter(map(len, by_word), np.int64, len(by_word))
        flat = np.fromiter(chain(chain.from_iterable(by_word), [NO_PIECE]), np.int32)
        stop = counts.cumsum()
        first = stop - counts
        first += (flat[first] == self.tokenizer.piece_to_id("▁")) & (counts > 1)  # a bare space says nothing

        middle = first[:, None] + np.arange(1, 1 + _MIDDLE_PIECES)
        middle[middle >= stop[:, None] - 1] = -1
        places = np.column_stack([first, stop - 1, middle])
        places[counts == 0] = -1
        return flat[places], stop - first


def _affixes(hashes: WordHashes) -> np.ndarray:
    prefixes = [hashes.beginnings(length) for length in _PREFIXES]
    suffixes = [~hashes.endings(length) for length in _SUFFIXES]  # apart from a prefix of the same letters
    return shortened(np.stack(prefixes + suffixes, axis=1), AFFIX_BITS).astype(np.int32)


def word_vectors(pieces: Tensor, affixes: Tensor) -> Tensor:
    """One vector a word, from those of its `WordFeatures.pieces` and `WordFeatures.affixes`."""
    prefixes, suffixes = affixes.split([len(_PREFIXES), len(_SUFFIXES)], dim=1)
    parts = [pieces[:, 0], pieces[:, 1], pieces[:, 2:].sum(dim=1), prefixes.sum(dim=1), suffixes.sum(dim=1)]
    return torch.cat(parts, dim=1)


@dataclass(frozen=True)
class Vocabulary:
    """A network is fitted for the vocabulary with one `fingerprint`."""

    speller: Speller
    piece_table: np.ndarray
    affix_table: np.ndarray
    fingerprint: str

    def vectors(self, words: WordFeatures, dtype: torch.dtype = torch.float32) -> Tensor:
        pieces = torch.from_numpy(self.piece_table[words.pieces]).to(dtype)
        affixes = torch.from_numpy(self.affix_table[words.affixes]).to(dtype)
        return word_vectors(pieces, affixes).mul_(TABLE_STEP)


@cache
def shipped_vocabulary() -> Vocabulary:
    with safe_open(VOCABULARY, "numpy") as file:
        read = file.get_tensor
        speller = Speller(
            SentencePieceProcessor(model_proto=read("tokenizer").tobytes()),
            Listed(read("noun_keys"), read("noun_classes")),
            Listed(read("phrase_keys"), read("phrase_classes")),
        )
        return Vocabulary(speller, read("pieces"), read("affixes"), file.metadata()["fingerprint"])
