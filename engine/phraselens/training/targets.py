"""What a fit aims at for each span, and its loss: a softmax over a sentence's spans, plus each span's probability."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from phraselens.proposing.network.candidates import best_in_sentence, sum_by_sentence
from phraselens.text import Words

Offsets = tuple[int, int]
_PROBABILITY_WEIGHT = 0.5  # beside the softmax


class Example(NamedTuple):
    """`right` gives each answer the probability to aim at; the highest should win. What overlaps one is wrong.

    `complete`, from 0 to 1, is how sure it is that every other span is wrong too. `draws` is its share of an epoch.
    """

    words: Words
    right: Mapping[Offsets, float]
    wrong: Sequence[Offsets] = ()
    complete: float = 1.0
    draws: float = 1.0


class Targets(NamedTuple):
    """For each span, the probability to aim at and how much that counts."""

    probability: Tensor
    weight: Tensor

    @classmethod
    def of(cls, examples: Iterable[Example], allowed: Iterable[np.ndarray]) -> "Targets":
        """Words x lengths, for the examples in a row. `allowed` has such a grid for each."""
        probabilities, weights = zip(*map(_grids_of, examples, allowed), strict=True)
        return cls(torch.from_numpy(np.concatenate(probabilities)), torch.from_numpy(np.concatenate(weights)))

    def at(self, *index: Tensor) -> "Targets":
        return Targets(self.probability[index], self.weight[index])

    def loss(self, logits: Tensor, sentence: Tensor) -> Tensor:
        return self.ranking_loss(logits, sentence) + self.probability_loss(logits)

    def ranking_loss(self, logits: Tensor, sentence: Tensor) -> Tensor:
        should_win = (self.probability > 0) & (self.probability == best_in_sentence(self.probability, sentence))
        odds = (logits - best_in_sentence(logits.detach(), sentence)).clamp(min=-60).exp()
        odds_of_all = sum_by_sentence(odds, sentence)
        odds_of_winners = sum_by_sentence(odds * should_win, sentence)
        has_a_winner = odds_of_winners > 0
        return (odds_of_all[has_a_winner] / odds_of_winners[has_a_winner]).log().sum()

    def probability_loss(self, logits: Tensor) -> Tensor:
        losses = binary_cross_entropy_with_logits(logits, self.probability.to(logits.dtype), reduction="none")
        return _PROBABILITY_WEIGHT * (losses * self.weight).sum()


def words_at(words: Words, offsets: Offsets) -> tuple[int, int]:
    """The first word that these offsets touch, and how many they touch."""
    start, end = offsets
    first = bisect_right(words.ends, start)
    return first, bisect_left(words.starts, end) - first


def _grids_of(example: Example, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities and the weights of one example."""
    word_count, longest = allowed.shape
    probability = np.zeros((word_count, longest), np.float32)
    weight = np.zeros((word_count, longest), np.float32)
    weight[allowed] = example.complete
    is_in_an_answer = np.zeros(word_count + longest - 1, bool)

    aims = dict.fromkeys(example.wrong, 0.0) | dict(example.right)
    for offsets, aim in aims.items():
        first, length = words_at(example.words, offsets)
        is_in_an_answer[first : first + length] |= aim > 0
        if 0 < length <= longest:
            probability[first, length - 1] = aim
            weight[first, length - 1] = 1

    # Under --min-words 2, single words are not allowed, but a later run may ask for them.
    # They are judged where one is an answer, and inside a longer answer.
    has_a_single_word_answer = probability[:, 0].any()
    if has_a_single_word_answer:
        weight[:, 0] = np.maximum(weight[:, 0], example.complete)

    following_words = np.lib.stride_tricks.sliding_window_view(is_in_an_answer, longest)
    overlaps_an_answer = np.logical_or.accumulate(following_words, axis=1)
    is_judged = allowed | (np.arange(longest) == 0)
    weight[overlaps_an_answer & is_judged] = 1
    return probability, weight
