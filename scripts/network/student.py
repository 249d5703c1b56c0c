"""Fitting the small network, and with it the tables of vectors that it reads."""

import copy
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, gelu, layer_norm, logsigmoid

from network.examples import UNKNOWN, Examples, Targets
from network.precision import fastest_dtype
from phraselens.defaults import KINDS
from phraselens.proposing.network import vocabulary
from phraselens.proposing.network.blocks import GAP, Block, lay_out
from phraselens.proposing.network.concepts import ConceptNetwork, Outputs
from phraselens.proposing.network.vocabulary import AFFIX_SIZE, PIECE_SIZE, TABLE_STEP, WordFeatures
from phraselens_models.backends.threads import single_threaded_streams

_ROWS, _BLOCKS_A_STEP = 4096, 2
_RATE, _TABLE_RATE = 3e-3, 0.08
_LOSS_WEIGHTS = torch.tensor([1.0, 1.0, 1.0, 0.35, 0.5])
_STEPS_A_CHECKPOINT = 500
# Shares of the sentences or the words that are shown otherwise than they are, so that the network leans on nothing.
_LOWER_CASE, _TITLE_CASE, _UPPER_CASE = 0.15, 0.025, 0.015
_WITHOUT_NOUNS, _WITHOUT_PHRASES, _WITHOUT_PIECES, _WITHOUT_OWN_ROW = 0.2, 0.12, 0.04, 0.3
_CASE_BITS, _LOWER, _TITLE, _UPPER = 0b1111, 0b0010, 0b0001, 0b0101


class _Table:
    """Rows that a step touches few of, fitted by Adagrad with one accumulator a row."""

    def __init__(self, rows: int, size: int, device: torch.device) -> None:
        self.rows = torch.zeros(rows, size, device=device)
        self.squares = torch.zeros(rows, device=device)

    def step(self, numbers: Tensor, gradient: Tensor, rate: float) -> None:
        self.squares.index_add_(0, numbers, gradient.square().mean(dim=1))
        self.rows.index_add_(0, numbers, gradient / (self.squares[numbers, None] + 1e-3).sqrt(), alpha=-rate)


class _Layers(nn.Module):
    """A piece's vector is a function of what pretrained models know of it, plus a row of its own."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.network = ConceptNetwork(KINDS, fingerprint="")
        self.from_features = nn.Linear(features, 256 + PIECE_SIZE)
        self.from_hidden = nn.Linear(256, PIECE_SIZE)

    def piece_vectors(self, pieces: Tensor, features: Tensor, own_rows: Tensor) -> Tensor:
        features = features.index_select(0, pieces).to(self.from_features.weight.dtype)
        hidden, direct = self.from_features(features).split([256, PIECE_SIZE], dim=1)
        vectors = layer_norm(direct + self.from_hidden(gelu(hidden)) + own_rows, [PIECE_SIZE])
        return vectors * (pieces != vocabulary.NO_PIECE)[:, None]

    def fast_copy(self) -> "_Layers":
        layers = copy.deepcopy(self).to(fastest_dtype(self.from_features.weight.device.type))
        layers.network.from_codes.data = self.network.from_codes.data.clone()  # its gradient is a long sum
        return layers


class _Gradients(NamedTuple):
    losses: Tensor
    of_layers: Sequence[Tensor]
    of_tables: Sequence[tuple[Tensor, Tensor]]  # the numbers of some rows, and their gradient


class Student:
    """It is fitted on the device of `piece_features`."""

    def __init__(self, piece_features: Tensor) -> None:
        self.device = piece_features.device
        self.piece_features = piece_features
        self.layers = _Layers(piece_features.shape[1]).to(self.device)
        self.own_rows = _Table(len(piece_features), PIECE_SIZE, self.device)
        self.affixes = _Table(1 << vocabulary.AFFIX_BITS, AFFIX_SIZE, self.device)

    def gradients(self, layers: _Layers, examples: Examples, places: np.ndarray, seed: int) -> _Gradients:
        """For one block. Each thread has its own copy of the layers."""
        with torch.no_grad():
            for weight, latest in zip(layers.parameters(), self.layers.parameters(), strict=True):
                weight.copy_(latest)
        chance = np.random.default_rng(seed)
        is_word = places != GAP
        words = _varied(examples.words.take(places), is_word, chance)
        pieces, piece_places = _distinct(words.pieces, self.device)
        affixes, affix_places = _distinct(words.affixes, self.device)
        own_rows = self.own_rows.rows.index_select(0, pieces).requires_grad_()
        affix_rows = self.affixes.rows.index_select(0, affixes).requires_grad_()

        piece_vectors = layers.piece_vectors(pieces, self.piece_features, _some_of(own_rows, chance))
        vectors = vocabulary.word_vectors(
            _rows_at(piece_vectors, piece_places), _rows_at(_some_of(affix_rows, chance), affix_places)
        )
        block = Block.of(words, vectors.to(layers.from_features.weight.dtype), is_word).to(self.device)
        outputs = layers.network(block)
        losses = _losses(outputs, Targets._make(column[places] for column in examples.targets), is_word)
        weights = [own_rows, affix_rows, *layers.parameters()]
        of_own_rows, of_affixes, *of_layers = torch.autograd.grad(losses @ _LOSS_WEIGHTS.to(self.device), weights)
        return _Gradients(losses.detach() / _ROWS, of_layers, [(pieces, of_own_rows), (affixes, of_affixes)])

    @torch.no_grad()
    def tables(self) -> dict[str, np.ndarray]:
        """As they ship: in few enough steps that the wheel compresses them to about half."""
        layers = self.layers.fast_copy()
        batches = torch.arange(len(self.piece_features), device=self.device).split(8192)
        pieces = torch.cat([layers.piece_vectors(x, self.piece_features, self.own_rows.rows[x]) for x in batches])
        tables = {"pieces": pieces, "affixes": self.affixes.rows}
        steps = {name: (table / TABLE_STEP).round().clamp(-127, 127) for name, table in tables.items()}
        return {name: table.to("cpu", torch.int8).numpy() for name, table in steps.items()}


def _some_of(rows: Tensor, chance: np.random.Generator) -> Tensor:
    is_kept = torch.from_numpy(chance.random((len(rows), 1)) > _WITHOUT_OWN_ROW).to(rows.device)
    return rows * (is_kept / (1 - _WITHOUT_OWN_ROW))


def _distinct(numbers: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
    distinct, places = np.unique(numbers, return_inverse=True)
    padded = np.pad(distinct, (0, -len(distinct) % 256))  # few shapes, so that few kernels are compiled
    return torch.from_numpy(padded).to(device).long(), torch.from_numpy(places).to(device)


def _rows_at(table: Tensor, places: Tensor) -> Tensor:
    return table.index_select(0, places.flatten()).unflatten(0, places.shape)


def fit_student(examples: Examples, piece_features: Tensor, steps: int, checkpoint: Path) -> Student:
    torch.manual_seed(0)
    student = Student(piece_features)
    layers = student.layers
    matrices = [weight for name, weight in layers.named_parameters() if _is_inner_matrix(name)]
    others = [weight for name, weight in layers.named_parameters() if not _is_inner_matrix(name)]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.1, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]
    parts = [layers, *optimisers]
    tables = [student.own_rows, student.affixes]
    done = 0
    if checkpoint.exists():
        done, states, table_states = torch.load(checkpoint, student.device)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        for table, state in zip(tables, table_states, strict=True):
            table.rows, table.squares = state

    pool = single_threaded_streams(_BLOCKS_A_STEP)
    copies = [layers.fast_copy() for _ in range(_BLOCKS_A_STEP)]
    chance = np.random.default_rng(done)
    blocks = _blocks(examples.sentence_lengths, chance)
    started, recent = time.time(), torch.zeros(len(_LOSS_WEIGHTS), device=student.device)
    for step in range(done + 1, steps + 1):
        tasks = [pool.submit(student.gradients, x, examples, next(blocks), chance.integers(1 << 62)) for x in copies]
        gradients = [task.result() for task in tasks]
        share = min(step / 100, 1, (1 - step / steps) / 0.7 + 0.01)
        for weight, *by_block in zip(layers.parameters(), *(x.of_layers for x in gradients), strict=True):
            weight.grad = sum(gradient.float() for gradient in by_block) / _ROWS
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * share
            optimiser.step()
        for of_block in gradients:
            recent += of_block.losses / _BLOCKS_A_STEP
            for table, (numbers, gradient) in zip(tables, of_block.of_tables, strict=True):
                table.step(numbers, gradient, _TABLE_RATE * share)

        if step % 250 == 0:
            losses = (recent / 250).cpu().numpy().round(4)
            print(f"student {step}/{steps} {time.time() - started:.0f} s", losses, flush=True)
            recent.zero_()
        if step % _STEPS_A_CHECKPOINT == 0 or step == steps:
            state = step, [part.state_dict() for part in parts], [(x.rows, x.squares) for x in tables]
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    return student


def _is_inner_matrix(name: str) -> bool:
    return name.endswith(".weight") and ("from_" in name or "output" in name or "roles" in name)


def _blocks(lengths: np.ndarray, chance: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end: for each row of a block, its word among the examples."""
    first_words = lengths.cumsum() - lengths
    while True:
        order = chance.permutation(len(lengths))
        shuffled = lengths[order]
        words = np.arange(shuffled.sum()) + np.repeat(first_words[order] - (shuffled.cumsum() - shuffled), shuffled)
        for places in lay_out(shuffled, _ROWS):
            yield np.where(places == GAP, GAP, words[places])


def _varied(words: WordFeatures, is_word: np.ndarray, chance: np.random.Generator) -> WordFeatures:
    sentence = np.cumsum(~is_word)
    by_case, by_phrase = chance.random((2, len(is_word) + 1))[:, sentence]
    has_case = words.marks & _CASE_BITS > 0
    shares = np.cumsum([_LOWER_CASE, _TITLE_CASE, _UPPER_CASE])
    case = np.array([_LOWER, _TITLE, _UPPER, 0])[shares.searchsorted(by_case)]
    marks = np.where(has_case & (case > 0), words.marks & ~_CASE_BITS | case, words.marks)

    words.codes[by_phrase < _WITHOUT_PHRASES, vocabulary.PHRASE_CODES] = 0
    words.codes[chance.random(len(is_word)) < _WITHOUT_NOUNS, vocabulary.WORD_CODES] = 0
    words.pieces[chance.random(len(is_word)) < _WITHOUT_PIECES] = vocabulary.NO_PIECE
    return words._replace(marks=marks)


def _losses(outputs: Outputs, targets: Targets, is_word: np.ndarray) -> Tensor:
    """Of the spans, of what is only known to be no name, of being a name, of the kinds, and of the particles."""
    device = outputs.spans.device
    probability, weight, no_name, proper = (torch.from_numpy(column).to(device).float() for column in targets[:4])
    kind, prefix, suffix = (torch.from_numpy(column).to(device).long() for column in targets[4:])
    in_text = torch.from_numpy(is_word).to(device)[:, None]
    weight, no_name = weight * in_text, no_name * in_text
    logits = outputs.spans.float()
    first = torch.arange(len(logits), device=device)[:, None].expand_as(logits)
    last = (first + torch.arange(logits.shape[1], device=device)).clamp(max=len(logits) - 1)
    proper_logits = outputs.proper_logits(first, last)

    of_spans = binary_cross_entropy_with_logits(logits, probability, weight, reduction="sum")
    is_no_name = torch.logaddexp(logsigmoid(-logits), logsigmoid(logits) + logsigmoid(-proper_logits))
    as_concept = probability * weight
    of_proper = binary_cross_entropy_with_logits(
        proper_logits, proper.clamp(min=0), as_concept * (proper != UNKNOWN), reduction="sum"
    )
    has_kind = (kind != UNKNOWN) & (as_concept > 0.1)
    kind_losses = cross_entropy(outputs.kind_logits(first[has_kind], last[has_kind]), kind[has_kind], reduction="none")
    of_particles = sum(
        cross_entropy(logit, length.where(in_text[:, 0], UNKNOWN), ignore_index=UNKNOWN, reduction="sum")
        for logit, length in ((outputs.prefix, prefix), (outputs.suffix, suffix))
    )
    of_kinds = (kind_losses * as_concept[has_kind]).sum()
    return torch.stack([of_spans, -(is_no_name * no_name).sum(), of_proper, of_kinds, of_particles])
