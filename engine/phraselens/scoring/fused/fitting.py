"""Fitting the text stages: a softmax over each sentence's spans, plus each span's own probability."""

import copy
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from phraselens.contracts import TextEncoder
from phraselens.scoring.fused.phrases import Candidates, PhraseStage, best_in_sentence, in_doubt, shortlisted
from phraselens.scoring.fused.weights import Stage, TextStages, for_scoring
from phraselens.scoring.fused.words import LENGTHS, Encoded, WordStage
from phraselens.text import Words

Offsets = tuple[int, int]
_OWN_PROBABILITY = 0.5  # its weight beside the softmax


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
    def joined(cls, grids: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Targets":
        return cls._make(torch.from_numpy(np.concatenate(part)) for part in zip(*grids, strict=True))

    def at(self, *index: Tensor) -> "Targets":
        return Targets(self.probability[index], self.weight[index])

    def loss(self, logits: Tensor, sentence: Tensor) -> Tensor:
        return self.ranking_loss(logits, sentence) + self.probability_loss(logits)

    def ranking_loss(self, logits: Tensor, sentence: Tensor) -> Tensor:
        wins = (self.probability > 0) & (self.probability == best_in_sentence(self.probability, sentence))
        odds = (logits - best_in_sentence(logits.detach(), sentence)).clamp(min=-60).exp()
        zeros = odds.new_zeros(int(sentence.max()) + 1)
        of_all, of_wins = zeros.index_add(0, sentence, odds), zeros.index_add(0, sentence, odds * wins)
        return (of_all[of_wins > 0] / of_wins[of_wins > 0]).log().sum()

    def probability_loss(self, logits: Tensor) -> Tensor:
        losses = binary_cross_entropy_with_logits(logits, self.probability.to(logits.dtype), reduction="none")
        return _OWN_PROBABILITY * (losses * self.weight).sum()


def targets_of(example: Example, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Words x lengths. Single words are judged only in an example that has one among its answers."""
    _, words, starts, ends = example.words
    probability, weight = np.zeros((2, len(words), LENGTHS), np.float32)
    covered = np.zeros(len(words) + LENGTHS, int)
    weight[allowed] = example.complete
    for (start, end), aim in (dict.fromkeys(example.wrong, 0.0) | dict(example.right)).items():
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        covered[first + 1 : stop + 1] |= aim > 0
        if 0 < stop - first <= LENGTHS:
            probability[first, stop - first - 1], weight[first, stop - first - 1] = aim, 1
    if probability[:, 0].any():
        weight[:, 0] = np.maximum(weight[:, 0], example.complete)
    so_far = np.lib.stride_tricks.sliding_window_view(covered.cumsum(), LENGTHS + 1)
    weight[(so_far[:, 1:] > so_far[:, :1]) & (allowed | (np.arange(LENGTHS) == 0))] = 1
    return probability, weight


@dataclass(frozen=True)
class Recipe:
    epochs: int = 8
    rate: float = 3e-3
    batch: int = 32
    least_steps: int = 0


class Corpus:
    """Examples, encoded once for any number of fits. `allowed` is as for a `Shortlister`, with `LENGTHS` columns."""

    def __init__(self, examples: Sequence[Example], allowed: np.ndarray, encoder: TextEncoder) -> None:
        self.encoder, self.sentences = encoder, [example.words for example in examples]
        self.text, self.allowed = Encoded.of(self.sentences, encoder), torch.from_numpy(allowed)
        self.draws = torch.tensor([example.draws for example in examples])
        self.targets = Targets.joined(map(targets_of, examples, np.split(allowed, self.text.starts[1:].tolist())))

    def fit_words(self, chosen: Tensor, recipe: Recipe, start: WordStage | None = None) -> WordStage:
        """`chosen` says for each example whether it is used."""

        def new() -> WordStage:
            stage = WordStage(self.text.table.shape[1])
            stage.standardise.fit(self.text.table[:: 1 + len(self.text.table) // 50_000])
            return stage

        def loss(stage: WordStage, batch: Tensor) -> Tensor:
            text, places = self.text.take(batch)
            logits, targets, allowed = stage(text), self.targets.at(places), self.allowed[places]
            spans = Candidates.at(allowed, logits, text)
            return targets.at(allowed).ranking_loss(spans.logit, spans.sentence) + targets.probability_loss(logits)

        return _train((lambda: copy.deepcopy(start)) if start else new, loss, self.draws * chosen, recipe)

    def unseen_logits(self, folds: Tensor, stages: Sequence[WordStage]) -> Tensor:
        """Words x lengths, from stage N for the examples of fold N. Those of no fold get minus infinity."""
        logits = torch.full(self.allowed.shape, -torch.inf, dtype=torch.float64)
        for fold, stage in enumerate(stages):
            text, places = self.text.take((folds == fold).nonzero()[:, 0])
            logits[places] = stage.score(text, self.allowed[places])
        return logits

    def stages(self, words: WordStage, phrases: PhraseStage | None) -> TextStages:
        return TextStages(self.encoder.origin, self.encoder.fingerprint, words, phrases)


class Doubts:
    """The spans that stage 2 would see. `logits` must come from word stages that did not see the sentence."""

    def __init__(self, corpus: Corpus, logits: Tensor) -> None:
        spans = Candidates.at(shortlisted(logits, corpus.text), logits, corpus.text)
        self.spans = spans = spans.where(in_doubt(spans) & corpus.encoder.embeds_phrases)
        phrases = spans.phrases(corpus.sentences, corpus.text)
        self.vectors = corpus.encoder.phrase_vectors(phrases) if phrases else torch.zeros(0)
        self.targets = corpus.targets.at(spans.first, spans.length - 1)
        counts = spans.sentence.bincount(minlength=len(corpus.draws))
        self.draws = corpus.draws * (counts > 0)
        self._by_sentence = torch.arange(len(phrases)).split(counts.tolist())

    def fit(self, chosen: Tensor, recipe: Recipe, start: PhraseStage | None = None) -> PhraseStage | None:
        def new() -> PhraseStage:
            stage = PhraseStage(self.vectors.shape[1])
            stage.standardise.fit(self.vectors)
            return stage

        if not (draws := self.draws * chosen).any():
            return None
        return _train((lambda: copy.deepcopy(start)) if start else new, self.loss, draws, recipe)

    def loss(self, stage: PhraseStage | None, sentences: Tensor) -> Tensor:
        rows = torch.cat([self._by_sentence[number] for number in sentences.unique().tolist()])
        if not len(rows):
            return torch.zeros(())
        spans = self.spans.where(rows)
        logits = spans.logit + stage(spans, self.vectors[rows]) if stage else spans.logit
        return self.targets.at(rows).loss(logits, spans.sentence.unique_consecutive(return_inverse=True)[1])


def _train(make: Callable[[], Stage], loss: Callable[[Stage, Tensor], Tensor], draws: Tensor, recipe: Recipe) -> Stage:
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        stage = make()
        stage.float().train().requires_grad_()
        optimiser = torch.optim.AdamW(stage.parameters(), weight_decay=0.05, fused=True)
        batches = list(_batches(draws, recipe))
        for step, batch in enumerate(batches):
            warm_up = (step + 1) / min(50, 1 + len(batches) // 10)
            optimiser.param_groups[0]["lr"] = recipe.rate * min(warm_up, 1 - step / len(batches))
            optimiser.zero_grad()
            (loss(stage, batch) / len(batch)).backward()
            nn.utils.clip_grad_norm_(stage.parameters(), 2.0, foreach=True)
            optimiser.step()
    return for_scoring(stage)


def _batches(draws: Tensor, recipe: Recipe) -> Iterator[Tensor]:
    steps_an_epoch = math.ceil(float(draws.sum()) / recipe.batch)
    for _ in range(max(recipe.epochs, math.ceil(recipe.least_steps / steps_an_epoch))):
        drawn = torch.repeat_interleave((draws + torch.rand(len(draws))).long())
        yield from drawn[torch.randperm(len(drawn))].split(recipe.batch)
