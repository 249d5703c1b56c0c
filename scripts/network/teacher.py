"""The teacher: eight layers of XLM-R, fitted to parse noun phrases and to find names. It labels unmarked text."""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu
from transformers import AutoModel, AutoTokenizer

from network.names import leaves_names_unmarked, meaning_of, words_under
from network.precision import fastest_dtype
from network.sets import MarkedSentence, SetInfo, is_for_fitting, listed_sets, marked_sentences
from network.trees import NO_HEAD, RELATIONS, TAGS, Parse, parse_of, read_trees
from phraselens.text import Words, segment

MODEL = "FacebookAI/xlm-roberta-base"
NAME_KINDS = ("person", "organisation", "place", "event", "work", "object", "other")
OUTSIDE, BEGINS, CONTINUES = range(3)
_LAYERS, _FROZEN_LAYERS = 8, 3
_REACH = 4  # a head that is further away, in words, is of no use to a noun phrase
_MOST_PIECES = 96
_STEPS, _PIECES_A_STEP, _LEARNING_RATE = 2000, 800, 1.5e-4
_IGNORED = -100
_DOUBT = 0.3  # the credit for a name where a set might have left one unmarked
_MAIN_LANGUAGES = ("en", "de", "es", "fr", "ja", "zh", "hi", "ko", "ar", "ru", "pt", "it")


class Pieces(NamedTuple):
    ids: list[int]
    first: np.ndarray  # for each word, its first and its last piece
    last: np.ndarray


class Labels(NamedTuple):
    """What the teacher says of a sentence, with an entry for each word."""

    text: str
    tags: np.ndarray  # the probability of each of `TAGS`
    relations: np.ndarray
    heads: np.ndarray
    name_edges: np.ndarray  # the probabilities of OUTSIDE, BEGINS and CONTINUES
    name_kinds: np.ndarray  # the probability of each of `NAME_KINDS`


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}  # it sees no sentence twice
        self.encoder = AutoModel.from_pretrained(
            MODEL, num_hidden_layers=_LAYERS, add_pooling_layer=False, **no_dropout
        )
        for frozen in (self.encoder.embeddings, self.encoder.encoder.layer[:_FROZEN_LAYERS]):
            frozen.requires_grad_(False).to(fastest_dtype())
        self.sizes = [len(TAGS), len(RELATIONS), 3, len(NAME_KINDS), 2 * _REACH + 1, 64, 64]
        self.hidden = nn.Linear(2 * self.encoder.config.hidden_size, 512)
        self.output = nn.Linear(512, sum(self.sizes))

    def cut(self, sentences: Sequence[Words]) -> list[Pieces]:
        encoded = self.tokenizer([words.text for words in sentences], return_offsets_mapping=True)
        pieces = []
        for words, ids, offsets in zip(sentences, encoded["input_ids"], encoded["offset_mapping"], strict=True):
            starts, ends = np.array(offsets[1:-1]).reshape(-1, 2).T
            first = np.minimum(ends.searchsorted(words.starts, "right") + 1, len(ids) - 1)
            pieces.append(Pieces(ids, first, starts.searchsorted(words.ends, "left")))
        return pieces

    def forward(self, batch: Sequence[Pieces]) -> list[Tensor]:
        """For all the words in a row, the logits of tags, relations, heads, name edges and name kinds."""
        width = max(len(pieces.ids) for pieces in batch)
        padding = self.tokenizer.pad_token_id
        ids = torch.tensor([pieces.ids + [padding] * (width - len(pieces.ids)) for pieces in batch])
        first = np.concatenate([row * width + pieces.first for row, pieces in enumerate(batch)])
        last = np.concatenate([row * width + pieces.last for row, pieces in enumerate(batch)])
        with torch.autocast("cpu", enabled=fastest_dtype() == torch.bfloat16):
            states = self.encoder(ids, attention_mask=ids != padding).last_hidden_state.flatten(0, 1)
            outputs = self.output(gelu(self.hidden(torch.cat([states[first], states[last]], dim=1))))
        tags, relations, name_edges, name_kinds, heads, queries, keys = outputs.float().split(self.sizes, dim=1)
        # Column `_REACH` is the word itself, which stands for a head that is out of reach.
        matches = [(queries * keys.roll(-offset, 0)).sum(dim=1) / 8 for offset in range(-_REACH, _REACH + 1)]
        return [tags, relations, heads + torch.stack(matches, dim=1), name_edges, name_kinds]

    @torch.no_grad()
    def label(self, texts: Sequence[str]) -> list[Labels]:
        """In no particular order, and without the sentences that are empty or too long."""
        sentences = [words for words in map(segment, texts) if words.words]
        labels = []
        for batch in _batches(list(zip(self.cut(sentences), sentences, strict=True)), 1024):
            tags, relations, heads, name_edges, name_kinds = self([pieces for pieces, _ in batch])
            tags, name_edges, name_kinds = (x.softmax(dim=1).half().numpy() for x in (tags, name_edges, name_kinds))
            relations = relations.argmax(dim=1).numpy().astype(np.int8)
            offsets = heads.argmax(dim=1).numpy() - _REACH
            stop = 0
            for _, words in batch:
                rows = slice(stop, stop := stop + len(words.words))
                places = np.arange(len(words.words)) + offsets[rows]
                has_head = (offsets[rows] != 0) & (places >= 0) & (places < len(words.words))
                places = np.where(has_head, places, NO_HEAD).astype(np.int16)
                labels.append(
                    Labels(words.text, tags[rows], relations[rows], places, name_edges[rows], name_kinds[rows])
                )
        return labels


def _batches(items: list[tuple], size: int) -> Iterator[list[tuple]]:
    """Items of about the same length, with about `size` pieces in all. The first of an item is its `Pieces`."""
    batch: list[tuple] = []
    for item in sorted(items, key=lambda item: len(item[0].ids)):
        if len(item[0].ids) > _MOST_PIECES:
            break
        if (len(batch) + 1) * len(item[0].ids) > size:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


class _Targets(NamedTuple):
    """An entry for each word. `name_edges` is the credit that each of the three answers gets."""

    tags: list[int]
    relations: list[int]
    heads: list[int]
    name_edges: list[tuple[float, float, float]]
    name_kinds: list[int]


def _tree_targets(parse: Parse) -> _Targets:
    offsets = [0 if head == NO_HEAD else head - word for word, head in enumerate(parse.heads)]
    never_in_a_name = ("VERB", "AUX", "PRON", "ADV", "SCONJ")
    return _Targets(
        [TAGS.index(tag) for tag in parse.tags],
        [RELATIONS.index(relation) for relation in parse.relations],
        [_REACH + (offset if abs(offset) <= _REACH else 0) for offset in offsets],
        [(1, _DOUBT, _DOUBT) if tag in never_in_a_name else (1, 1, 1) for tag in parse.tags],
        [_IGNORED] * len(offsets),
    )


def _name_targets(words: Words, sentence: MarkedSentence, info: SetInfo) -> _Targets:
    count = len(words.words)
    doubt = _DOUBT if leaves_names_unmarked(info) else 0.0
    # Most sets leave the names of works and products unmarked.
    is_capital = [place > 0 and words.text[start].isupper() for place, start in enumerate(words.starts)]
    edges = [(1.0, _DOUBT, _DOUBT) if capital else (1.0, doubt, doubt) for capital in is_capital]
    kinds = [_IGNORED] * count
    for mark in sentence.marks:
        meaning, kind = meaning_of(mark, info)
        for place, word in enumerate(words_under(mark, words)):
            if meaning == "name":
                edges[word] = (0, 0, 1) if place else (0, 1, 0)
                kinds[word] = NAME_KINDS.index(kind) if kind else _IGNORED
            else:
                edges[word] = (1, 1, 1) if meaning in ("either", "unclear") else (1, 0, 0)
    return _Targets([_IGNORED] * count, [_IGNORED] * count, [_IGNORED] * count, edges, kinds)


def _examples(data: Path, chance: random.Random) -> Iterator[tuple[Words, _Targets]]:
    """A sample of every set, with more of the languages that most users write."""

    def sample(sentences: list, info: SetInfo, size: int) -> list:
        sentences = [x for x in sentences if len(x.text) < 300 and is_for_fitting(x.text, data)]
        size *= 2 if info.language in _MAIN_LANGUAGES and "multiconer" not in info.name else 1
        return chance.sample(sentences, min(size, len(sentences)))

    for info in listed_sets(data / "trees"):
        if info.may_be_fitted:
            size = 1200 if info.name == "en-EWT" else 330
            for tree in sample(list(read_trees(data / "trees" / f"{info.name}.conllu.xz")), info, size):
                words = segment(tree.text)
                yield words, _tree_targets(parse_of(words, tree.tokens))
    for info in listed_sets(data / "marked"):
        if info.may_be_fitted and (info.marks == "names" or info.name == "en-crossner_ai"):
            sentences = marked_sentences(data / "marked" / f"{info.name}.jsonl.xz")
            size = 200 if leaves_names_unmarked(info) else 480
            for sentence in sample([x for x in sentences if x.marks or chance.random() < 0.3], info, size):
                words = segment(sentence.text)
                yield words, _name_targets(words, sentence, info)


def _in_lower_case(words: Words) -> Words:
    lower = words.text.lower()
    return words._replace(text=lower) if len(lower) == len(words.text) else words


def fit_teacher(data: Path) -> dict[str, Tensor]:
    """The weights that fitting changed."""
    chance = random.Random(0)
    torch.manual_seed(0)
    teacher = Teacher().train()
    examples = [(words, targets) for words, targets in _examples(data, chance) if words.words]
    chance.shuffle(examples)
    sentences = [_in_lower_case(words) if chance.random() < 0.06 else words for words, _ in examples]
    items = [(pieces, targets) for pieces, (_, targets) in zip(teacher.cut(sentences), examples, strict=True)]
    batches = list(_batches(items, _PIECES_A_STEP))
    chance.shuffle(batches)
    batches = batches[:_STEPS]

    fitted = {name: weight for name, weight in teacher.named_parameters() if weight.requires_grad}
    in_encoder = [weight for name, weight in fitted.items() if name.startswith("encoder")]
    in_heads = [weight for name, weight in fitted.items() if not name.startswith("encoder")]
    groups = [{"params": in_encoder, "lr": _LEARNING_RATE}, {"params": in_heads, "lr": 6 * _LEARNING_RATE}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 60, 1 - step / len(batches)))
    started, recent = time.time(), torch.zeros(5)
    for step, batch in enumerate(batches, 1):
        losses = _losses(teacher([pieces for pieces, _ in batch]), [targets for _, targets in batch])
        (losses @ torch.tensor([1, 0.5, 0.5, 2.5, 1])).backward()
        nn.utils.clip_grad_norm_(fitted.values(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent += losses.detach()
        if step % 50 == 0:
            print(
                f"teacher {step}/{len(batches)} {time.time() - started:.0f} s",
                (recent / 50).numpy().round(3),
                flush=True,
            )
            recent.zero_()
    return {name: weight.detach() for name, weight in fitted.items()}


def _losses(logits: list[Tensor], batch: list[_Targets]) -> Tensor:
    columns = [torch.tensor([entry for part in column for entry in part]) for column in zip(*batch, strict=True)]
    losses = []
    for logit, target in zip(logits, columns, strict=True):
        if target.dim() == 1:
            losses.append(cross_entropy(logit, target, reduction="sum") / len(logit))
        else:
            losses.append(-(logit.softmax(dim=1) * target).sum(dim=1).clamp(min=1e-9).log().mean())
    return torch.stack(losses)
