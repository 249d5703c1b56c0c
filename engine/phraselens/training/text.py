"""Fitting the word stage and the phrase stage for a downloaded encoder, from nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import TextEncoder
from phraselens.proposing.network.candidates import Candidates, shortlisted
from phraselens.proposing.network.encoders.phrases import PhraseStage, in_doubt
from phraselens.proposing.network.encoders.stages import TextStages
from phraselens.proposing.network.encoders.words import LENGTHS, EncodedText, WordStage
from phraselens.training.folds import FOLDS
from phraselens.training.loop import Recipe, train
from phraselens.training.targets import Example, Targets

_ROWS_TO_STANDARDISE = 50_000


class WordExamples:
    """Examples, encoded once for any number of fits. `allowed` is their `Chunk.grid`, of at most `LENGTHS` columns."""

    def __init__(self, examples: Sequence[Example], allowed: np.ndarray, encoder: TextEncoder) -> None:
        allowed = np.pad(allowed, ((0, 0), (0, LENGTHS - allowed.shape[1])))
        self.encoder = encoder
        self.sentences = [example.words for example in examples]
        self.text = EncodedText.of(self.sentences, encoder)
        self.allowed = torch.from_numpy(allowed)
        self.draws = torch.tensor([example.draws for example in examples])
        self.targets = Targets.of(examples, np.split(allowed, self.text.first_words[1:].tolist()))

    def fit(self, is_used: Tensor, recipe: Recipe) -> WordStage:
        """`is_used` has an entry for each example."""

        def make() -> WordStage:
            table = self.text.table
            stage = WordStage(table.shape[1])
            stage.standardise.fit(table[:: 1 + len(table) // _ROWS_TO_STANDARDISE])
            return stage

        return train(make, self._loss, self.draws * is_used, recipe)

    def held_out_logits(self, folds: Tensor, stages: Sequence[WordStage]) -> Tensor:
        """Words x lengths, from stage N for the examples of fold N. Those of no fold get minus infinity."""
        logits = torch.full(self.allowed.shape, -torch.inf, dtype=torch.float64)
        for fold, stage in enumerate(stages):
            text, places = self.text.take((folds == fold).nonzero()[:, 0])
            logits[places] = stage.score(text, self.allowed[places])
        return logits

    def stages(self, words: WordStage, phrases: PhraseStage | None) -> TextStages:
        return TextStages(self.encoder.origin, self.encoder.fingerprint, words, phrases)

    def _loss(self, stage: WordStage, batch: Tensor) -> Tensor:
        text, places = self.text.take(batch)
        logits = stage(text)
        targets = self.targets.at(places)
        allowed = self.allowed[places]
        spans = Candidates.at(allowed, logits, text.sentence_of_word)
        return targets.at(allowed).ranking_loss(spans.logit, spans.sentence) + targets.probability_loss(logits)


class PhraseExamples:
    """The spans that the phrase stage would read. `logits` must come from word stages that did not see the sentence."""

    def __init__(self, examples: WordExamples, logits: Tensor) -> None:
        sentence_of_word = examples.text.sentence_of_word
        spans = Candidates.at(shortlisted(logits, sentence_of_word), logits, sentence_of_word)
        self.spans = spans.where(in_doubt(spans) & examples.encoder.embeds_phrases)
        self.targets = examples.targets.at(self.spans.first, self.spans.length - 1)

        phrases = self.spans.phrases([word for words in examples.sentences for word in words.words])
        self.vectors = examples.encoder.phrase_vectors(phrases) if phrases else torch.zeros(0)

        span_counts = self.spans.sentence.bincount(minlength=len(examples.draws))
        self.draws = examples.draws * (span_counts > 0)
        self._spans_by_sentence = torch.arange(len(phrases)).split(span_counts.tolist())

    def fit(self, is_used: Tensor, recipe: Recipe) -> PhraseStage | None:
        """None if no span of these examples is in doubt."""

        def make() -> PhraseStage:
            stage = PhraseStage(self.vectors.shape[1])
            stage.standardise.fit(self.vectors)
            return stage

        draws = self.draws * is_used
        return train(make, self.loss, draws, recipe) if draws.any() else None

    def loss(self, stage: PhraseStage | None, sentences: Tensor) -> Tensor:
        """Without a stage, it is the loss of the word stage alone."""
        rows = torch.cat([self._spans_by_sentence[number] for number in sentences.unique().tolist()])
        if not len(rows):
            return torch.zeros(())
        spans = self.spans.where(rows)
        logits = spans.logit + stage(spans, self.vectors[rows]) if stage else spans.logit
        _, sentence_in_batch = spans.sentence.unique_consecutive(return_inverse=True)
        return self.targets.at(rows).loss(logits, sentence_in_batch)


def fit_stages(examples: WordExamples, folds: Tensor, progress: Callable[[], object]) -> list[TextStages]:
    """The stages without each fold, and then with all."""
    training_sets = [folds != fold for fold in range(FOLDS + 1)]
    recipe = Recipe(epochs=5, rate=3e-3, batch=max(16, len(folds) // 60), least_steps=100)
    word_stages = []
    for is_used in training_sets:
        word_stages.append(examples.fit(is_used, recipe))
        progress()

    phrase_examples = PhraseExamples(examples, examples.held_out_logits(folds, word_stages[:FOLDS]))
    gentle = replace(recipe, epochs=2, rate=5e-4, least_steps=20)
    phrase_stages = [phrase_examples.fit(is_used, gentle) for is_used in training_sets]

    # The phrase stage knows set phrases, which may have nothing to do with this idea of a concept.
    gain = 0.0
    for fold, stage in enumerate(phrase_stages[:FOLDS]):
        held_out = (folds == fold).nonzero()[:, 0]
        gain += float(phrase_examples.loss(None, held_out) - phrase_examples.loss(stage, held_out))
    pairs = zip(word_stages, phrase_stages, strict=True)
    return [examples.stages(words, phrases if gain > 0 else None) for words, phrases in pairs]
