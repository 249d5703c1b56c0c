"""Fitting the shipped network further."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from phraselens.chunks import Chunk, SpanLengths
from phraselens.proposing.network.blocks import GAP, Block, lay_out, sentence_lengths
from phraselens.proposing.network.candidates import Candidates
from phraselens.proposing.network.concepts import PREFIX_LENGTHS, SUFFIX_LENGTHS, ConceptNetwork, Outputs
from phraselens.proposing.network.reader import ConceptReader
from phraselens.text import normalise
from phraselens.training.folds import FOLDS
from phraselens.training.loop import Recipe, train
from phraselens.training.targets import Example, Offsets, Targets, words_at

_ROWS_AT_A_TIME = 128  # a block grows in such steps, since each new shape costs a kernel
_NO_KIND = -1


class _Answers(NamedTuple):
    """The right spans of all the examples."""

    first: Tensor
    last: Tensor
    kind: Tensor  # its place among the kinds, if the user gave one
    prefix: Tensor  # how many characters of its first word it leaves out
    suffix: Tensor


class ConceptExamples:
    """Examples, prepared once for any number of fits. `kinds` has the user's own kinds of each example's answers."""

    def __init__(
        self,
        examples: Sequence[Example],
        kinds: Sequence[Mapping[Offsets, str]],
        chunk: Chunk,
        lengths: SpanLengths,
        start: ConceptNetwork,
    ) -> None:
        reader = ConceptReader(start, runtime=None)
        self.start = start
        self.chunk = chunk
        self.vocabulary = reader.vocabulary
        self.words = self.vocabulary.speller.features(chunk)
        self.allowed = torch.from_numpy(allowed := chunk.grid(lengths))
        self.targets = Targets.of(examples, np.split(allowed, chunk.first_words[1:]))
        self.draws = torch.tensor([example.draws for example in examples])
        self.kinds = _all_kinds(examples, kinds, start.kinds)
        self.answers = _answers(examples, kinds, self.kinds, chunk)
        self.is_built_in = torch.tensor([[kind == built_in for built_in in start.kinds] for kind in self.kinds])

        # What the gold does not say stays as it was.
        before = reader.read(chunk, longest=1)
        self.proper_before = before.proper_logits(self.answers.first, self.answers.last).sigmoid()
        self.kinds_before = before.kind_logits(self.answers.first, self.answers.last).softmax(dim=1)

    def fit(self, is_used: Tensor, recipe: Recipe) -> ConceptNetwork:
        """`is_used` has an entry for each example."""

        def make() -> ConceptNetwork:
            network = copy.deepcopy(self.start).float()
            if self.kinds != self.start.kinds:
                self._give_own_kinds(network, is_used[self.chunk.sentence_of_word[self.answers.first.numpy()]])
            return network

        return train(make, self._loss, self.draws * is_used, recipe)

    @torch.no_grad()
    def _give_own_kinds(self, network: ConceptNetwork, is_used: Tensor) -> None:
        """Each starts as a mix of the built-in kinds that its examples have, so that PER starts as person."""
        members = self.answers.kind[is_used] == torch.arange(len(self.kinds))[:, None]
        mixes = nn.functional.normalize(members.float() @ self.kinds_before[is_used], p=1)
        mixes = torch.where(self.is_built_in.any(dim=1, keepdim=True), self.is_built_in.float(), mixes)
        built_in = network.to_kinds
        network.kinds = self.kinds
        network.to_kinds = nn.Linear(built_in.in_features, 2 * len(self.kinds))
        for_both_edges = torch.block_diag(mixes, mixes)
        network.to_kinds.weight.copy_(for_both_edges @ built_in.weight)
        network.to_kinds.bias.copy_(for_both_edges @ built_in.bias)

    def _loss(self, network: ConceptNetwork, batch: Tensor) -> Tensor:
        words = np.flatnonzero(np.isin(self.chunk.sentence_of_word, batch.numpy()))
        outputs = self._read(network, words)
        places = torch.from_numpy(words)
        targets, allowed = self.targets.at(places), self.allowed[places]
        _, sentence = torch.from_numpy(self.chunk.sentence_of_word[words]).unique_consecutive(return_inverse=True)
        spans = Candidates.at(allowed, outputs.spans, sentence)
        of_spans = targets.at(allowed).ranking_loss(spans.logit, spans.sentence) + targets.probability_loss(
            outputs.spans
        )
        return of_spans + self._loss_of_answers(outputs, places)

    def _read(self, network: ConceptNetwork, words: np.ndarray) -> Outputs:
        lengths = sentence_lengths(self.chunk.words_left[words], longest=len(words) + 1)
        rows = len(words) + len(lengths)
        [places] = lay_out(lengths, rows + -rows % _ROWS_AT_A_TIME)
        features = self.words.take(words[places])
        is_word = places != GAP
        outputs = network(Block.of(features, self.vocabulary.vectors(features), is_word), self.allowed.shape[1])
        return Outputs._make(column[is_word] for column in outputs)

    def _loss_of_answers(self, outputs: Outputs, words: Tensor) -> Tensor:
        in_batch = torch.isin(self.answers.first, words)
        answers = _Answers._make(column[in_batch] for column in self.answers)
        first, last = torch.searchsorted(words, answers.first), torch.searchsorted(words, answers.last)
        given = one_hot(answers.kind.clamp(min=0), len(self.kinds)).float()
        as_before = self.kinds_before[in_batch] @ self.is_built_in.T.float()
        kinds = torch.where((answers.kind == _NO_KIND)[:, None], as_before, given)
        proper = outputs.proper_logits(first, last)
        return (
            binary_cross_entropy_with_logits(proper, self.proper_before[in_batch], reduction="sum")
            + cross_entropy(outputs.kind_logits(first, last), kinds, reduction="sum")
            + cross_entropy(outputs.prefix[first], answers.prefix, reduction="sum")
            + cross_entropy(outputs.suffix[last], answers.suffix, reduction="sum")
        )


def fit_networks(examples: ConceptExamples, folds: Tensor, progress: Callable[[], object]) -> list[ConceptNetwork]:
    """The network without each fold, and then with all."""
    recipe = Recipe(epochs=4, rate=1e-3, batch=max(12, len(folds) // 60), least_steps=50)
    networks = []
    for fold in range(FOLDS + 1):
        networks.append(examples.fit(folds != fold, recipe))
        progress()
    return networks


def _all_kinds(
    examples: Sequence[Example], kinds: Sequence[Mapping[Offsets, str]], built_in: tuple[str, ...]
) -> tuple[str, ...]:
    """The user's own. The built-in ones stay too, unless the user gave every answer a kind."""
    given = sorted({kind for by_span in kinds for kind in by_span.values()})
    all_have_one = all(example.right.keys() <= by_span.keys() for example, by_span in zip(examples, kinds, strict=True))
    return tuple(given) if given and all_have_one else tuple(dict.fromkeys([*built_in, *given]))


def _answers(
    examples: Sequence[Example], kinds: Sequence[Mapping[Offsets, str]], all_kinds: Sequence[str], chunk: Chunk
) -> _Answers:
    rows = []
    for example, kind_of, offset in zip(examples, kinds, chunk.first_words, strict=True):
        text, _, starts, ends = example.words
        for start, end in example.right:
            first, length = words_at(example.words, (start, end))
            if length < 1:
                continue
            last = first + length - 1
            kind = all_kinds.index(kind_of[start, end]) if (start, end) in kind_of else _NO_KIND
            prefix = min(len(normalise(text[starts[first] : start])), PREFIX_LENGTHS - 1)
            suffix = min(len(normalise(text[end : ends[last]])), SUFFIX_LENGTHS - 1)
            rows.append((offset + first, offset + last, kind, prefix, suffix))
    return _Answers._make(torch.tensor(rows, dtype=torch.long).reshape(-1, len(_Answers._fields)).T.contiguous())
