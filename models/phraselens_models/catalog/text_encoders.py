"""Vectors for words and phrases: CLIP's text tower for English, and a multilingual DistilBERT."""

from __future__ import annotations

import copy
import gzip
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.metadata import distribution
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import Tensor

from phraselens_models.backends.devices import text_device, text_dtype
from phraselens_models.backends.text_layers import ClipLayers, DistilBertLayers
from phraselens_models.catalog.clip import ClipEmbedder
from phraselens_models.catalog.weights import Shelf, read_tensors
from phraselens_models.errors import ModelError, ModelUsageError
from phraselens_models.runtime import Runtime
from phraselens_models.streams import Recent, batched

Words = tuple[str, list[str], list[int], list[int]]  # a text, its normalised words, and their starts and ends
_CLIP_LAYERS = 4  # these already know a set phrase, and later ones add nothing to that
_BERT_LAYERS = 3
_QUERY_PROMPT = ("a", "photo", "of")
_CLIP_TOKENS, _START, _END = 49408, 49406, 49407
_MAX_WORD_TOKENS, _MAX_PHRASE_TOKENS, _BERT_WINDOW = 8, 24, 254


def open_text_encoder(name: str, multilingual: bool, runtime: Runtime | None, shelf: Shelf) -> TextEncoder:
    """`name` is a hub repository or a folder. Its files tell its kind, unless it is known to be `multilingual`."""
    is_bert = multilingual or Path(name, "modules.json").is_file() or shelf.find(name, ["modules.json"])
    return MultilingualText(name, runtime, shelf) if is_bert else ClipText(name, runtime, shelf)


class TextEncoder(ABC):
    """`files` are the config, the weights and whatever else carries it to another machine."""

    origin: str
    shelf: Shelf
    embeds_phrases = False

    @property
    @abstractmethod
    def files(self) -> list[Path]: ...

    @abstractmethod
    def word_vectors(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """A table of vectors, and the row in it of each word of these sentences."""

    def phrase_vectors(self, phrases: Sequence[str]) -> Tensor:
        raise NotImplementedError

    @property
    def packed_files(self) -> list[Path]:
        return self.files

    @cached_property
    def fingerprint(self) -> str:
        return self.shelf.digest(self.files[1])


class ClipText(TextEncoder):
    embeds_phrases = True
    _depth: int | None = _CLIP_LAYERS

    def __init__(self, name: str, runtime: Runtime | None, shelf: Shelf) -> None:
        self._model = ClipEmbedder(name, None, shelf)
        self.origin = self._model.origin
        self.shelf = shelf
        self._dtype = text_dtype(runtime)
        self.device = text_device(runtime)
        self._phrases = Recent[str, Tensor](20_000)

    @property
    def files(self) -> list[Path]:
        return self._model.files

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        return {name.removeprefix("text."): tensor for name, tensor in read_tensors(self.files[1]).items()}

    @cached_property
    def _layers(self) -> ClipLayers:
        model, tensors = self._model.config["model_cfg"], self._tensors
        if len(tensors.get("token_embedding.weight", ())) != _CLIP_TOKENS or model["text_cfg"].get("no_causal_mask"):
            raise ModelUsageError(
                f"{self.origin} has another kind of text tower than OpenAI's. Use another --text-model."
            )
        depth = self._depth or model["text_cfg"].get("layers", 12)
        return ClipLayers(
            tensors, depth, model["text_cfg"].get("heads", 8), model.get("quick_gelu"), self._dtype, self.device
        )

    @cached_property
    def _centre(self) -> Tensor:
        return self._layers.tokens[::16].double().mean(dim=0).float()

    def word_vectors(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """Rows of the token table, whatever the context. A word's last token, which has its ending, counts twice."""
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(word, len(numbers)) for _, words, _, _ in sentences for word in words]
        words = [_clip_tokens(word) for word in numbers]
        tokens, lengths = torch.tensor([*chain(*words)]), torch.tensor([*map(len, words)])
        vectors = self._layers.tokens[tokens].float()

        def per_word(values: Tensor, reduction: str) -> Tensor:
            return torch.segment_reduce(values.float(), reduction, lengths=lengths)

        centred = vectors - self._centre
        summed = (per_word(centred, "sum") + centred[lengths.cumsum(dim=0) - 1]) / (lengths[:, None] + 3).sqrt()
        rarity = per_word(tokens, "max").log1p()  # tokens are numbered by frequency
        extras = [lengths == 1, lengths.log(), rarity, per_word(vectors.norm(dim=1), "mean")]
        return torch.cat([summed, torch.stack(extras, dim=1)], dim=1), torch.tensor(rows)

    def phrase_vectors(self, phrases: Sequence[str]) -> Tensor:
        return torch.stack([*map(self._phrases.get(phrases, self._embed).__getitem__, phrases)])

    @torch.no_grad()
    def _embed(self, phrases: list[str]) -> list[Tensor]:
        texts = [tuple(chain(*map(_clip_tokens, phrase.split(" "))))[:_MAX_PHRASE_TOKENS] for phrase in phrases]
        vectors: dict[tuple[int, ...], Tensor] = {}
        for batch in batched(sorted(set(texts)), 512):  # in order, so that shared beginnings meet
            vectors.update(zip(batch, map(torch.clone, self._states(batch).half()), strict=True))
        return [vectors[text] for text in texts]

    def _states(self, texts: list[tuple[int, ...]]) -> Tensor:
        return self._layers([(_START, *text, _END) for text in texts])


class ClipQueries(ClipText):
    """The whole text tower: a phrase's vector is of unit length, in the space of the image embeddings."""

    _depth = None

    def offline_copy(self) -> ClipQueries:
        """The same encoder, which downloads nothing."""
        other = copy.copy(self)
        other._model = self._model.offline_copy()
        return other

    def _states(self, texts: list[tuple[int, ...]]) -> Tensor:
        prompt = tuple(chain(*map(_clip_tokens, _QUERY_PROMPT)))
        states = super()._states([prompt + text for text in texts]).double()
        scale, shift, projection = (
            self._tensors[name].double() for name in ("ln_final.weight", "ln_final.bias", "text_projection")
        )
        return torch.nn.functional.normalize((states * scale + shift) @ projection)


@lru_cache(maxsize=1 << 16)
def _clip_tokens(word: str) -> tuple[int, ...]:
    return tuple(_clip_tokenizer().encode(word[-200:]).ids[-_MAX_WORD_TOKENS:])


@lru_cache
def _clip_tokenizer() -> Tokenizer:
    """From the merges in open_clip's wheel, read in place: importing it takes seconds."""
    path = distribution("open_clip_torch").locate_file("open_clip/bpe_simple_vocab_16e6.txt.gz")
    lines = gzip.decompress(Path(str(path)).read_bytes()).decode().split("\n", _START)
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [(left, right) for left, right in map(str.split, lines[1 : 1 + _START - 2 * len(letters)])]
    pieces = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges, end_of_word_suffix="</w>"))
    split = pre_tokenizers.Split(Regex(r"\p{L}+|\p{N}|[^\p{L}\p{N}]+"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    return tokenizer


class MultilingualText(TextEncoder):
    """A DistilBERT in sentence-transformers' layout. It runs in fp32, so that every machine makes one shortlist."""

    def __init__(self, name: str, runtime: Runtime | None, shelf: Shelf) -> None:
        self.origin, self.shelf, self.device = name, shelf, text_device(runtime)

    @cached_property
    def files(self) -> list[Path]:
        names = ("config.json", "model.safetensors", "tokenizer.json", "modules.json")
        return [self.shelf.locate(self.origin, [name]) for name in names]

    @cached_property
    def _parts(self) -> tuple[Any, DistilBertLayers]:
        try:
            tokenizer, config = Tokenizer.from_file(str(self.files[2])), json.loads(self.files[0].read_bytes())
            layers = DistilBertLayers(read_tensors(self.files[1]), _BERT_LAYERS, config["n_heads"], self.device)
        except ModelError:
            raise
        except Exception as error:  # tokenizers raises nothing narrower
            raise ModelUsageError(
                f"{self.origin} is damaged, or is no DistilBERT. Use another --text-model."
            ) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer, layers

    @torch.no_grad()
    def word_vectors(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """The mean state of each word's tokens, in its sentence."""
        table = torch.cat([vectors for batch in batched(sentences, 32) for vectors in self._encode(batch)])
        return table, torch.arange(len(table))

    def _encode(self, sentences: list[Words]) -> list[Tensor]:
        tokenizer, layers = self._parts
        # A lone surrogate becomes one question mark, which keeps the offsets.
        encodings = [tokenizer.encode(text.encode(errors="replace").decode()) for text, _, _, _ in sentences]
        windows = [
            [opening, *part, closing]
            for opening, *tokens, closing in (encoding.ids for encoding in encodings)
            for part in [*batched(tokens, _BERT_WINDOW)] or [[]]
        ]
        inner = torch.cat([states[1:-1] for states in layers(windows).split([*map(len, windows)])])
        firsts = accumulate((len(encoding.ids) - 2 for encoding in encodings), initial=0)
        return [
            _mean_by_word(inner[first:], encoding.offsets[1:-1], starts, ends)
            for first, encoding, (_, _, starts, ends) in zip(firsts, encodings, sentences, strict=False)
        ]


def _mean_by_word(states: Tensor, offsets: list[tuple[int, int]], starts: list[int], ends: list[int]) -> Tensor:
    token_starts, token_ends = torch.tensor(offsets).reshape(-1, 2).T.contiguous()
    first = torch.searchsorted(token_ends, torch.tensor(starts), right=True)
    stop = torch.searchsorted(token_starts, torch.tensor(ends)).maximum(first)
    sums = torch.nn.functional.pad(states[: len(offsets)].double().cumsum(dim=0), (0, 0, 1, 0))
    return ((sums[stop] - sums[first]) / (stop - first).clamp(min=1)[:, None]).float()
