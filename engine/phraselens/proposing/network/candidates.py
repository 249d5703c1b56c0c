"""From a logit for every span to the few of each sentence that are worth a closer look."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_LEAST_LOGIT = -6.0
_MOST_A_SENTENCE = 5
_MARGIN = 4.0  # how far behind a sentence's best logit a rival may be
_LIKELY = -2.0  # a span with a higher logit is kept whatever its rivals


class Candidates(NamedTuple):
    """Spans in the order of the text. `first` is counted through all the sentences."""

    sentence: Tensor
    first: Tensor
    length: Tensor
    logit: Tensor

    @classmethod
    def at(cls, is_chosen: Tensor, logits: Tensor, sentence_of_word: Tensor) -> "Candidates":
        """`is_chosen` and `logits` have a row for each first word, and a column for each length."""
        first, column = is_chosen.nonzero(as_tuple=True)
        return cls(sentence_of_word[first], first, column + 1, logits[is_chosen])

    def where(self, is_kept: Tensor) -> "Candidates":
        return Candidates._make(column[is_kept] for column in self)

    def phrases(self, all_words: Sequence[str]) -> list[str]:
        runs = zip(self.first.tolist(), self.length.tolist(), strict=True)
        return [" ".join(all_words[first : first + length]) for first, length in runs]


def shortlisted(logits: Tensor, sentence_of_word: Tensor) -> Tensor:
    """Words x lengths: each sentence's few best spans, and any other that is likely by itself."""
    is_possible = logits > _LEAST_LOGIT
    spans = Candidates.at(is_possible, logits, sentence_of_word)
    is_near_the_best = spans.logit > best_in_sentence(spans.logit, spans.sentence) - _MARGIN
    is_among_the_best = rank_in_sentence(spans.logit, spans.sentence) < _MOST_A_SENTENCE
    is_kept = (is_near_the_best & is_among_the_best) | (spans.logit > _LIKELY)
    return is_possible.masked_scatter(is_possible, is_kept)


def best_in_sentence(values: Tensor, sentence: Tensor) -> Tensor:
    """For each entry, the highest of `values` in its sentence."""
    sentences = int(sentence.max()) + 1 if len(sentence) else 0
    best = values.new_full([sentences], -torch.inf).scatter_reduce(0, sentence, values, "amax")
    return best[sentence]


def sum_by_sentence(values: Tensor, sentence: Tensor) -> Tensor:
    """One sum for each sentence."""
    return values.new_zeros(int(sentence.max()) + 1).index_add(0, sentence, values)


def rank_in_sentence(values: Tensor, sentence: Tensor) -> Tensor:
    """0 for the highest of each sentence's `values`. `sentence` is in order."""
    by_value = values.argsort(descending=True, stable=True)
    by_sentence_then_value = by_value[sentence[by_value].argsort(stable=True)]
    first_of_sentence = torch.searchsorted(sentence, sentence)
    return by_sentence_then_value.argsort() - first_of_sentence
