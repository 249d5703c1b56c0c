"""open_clip models: image embeddings, and zero-shot labels from a word list."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phraselens_models.catalog.base import NeuralLabeler, NeuralModel
from phraselens_models.catalog.classifiers import is_repository
from phraselens_models.catalog.weights import Shelf
from phraselens_models.errors import ModelUsageError
from phraselens_models.images.preprocessing import Preprocessing
from phraselens_models.runtime import Runtime
from phraselens_models.types import Failure, Label, Picture, Undecodable

if TYPE_CHECKING:
    from phraselens_models.backends.network import Network

PROMPT = "a photo of a {}."
_CONFIG = ["open_clip_config.json"]
_CHECKPOINTS = ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"]
_TOKENIZER = (
    "tokenizer_config.json",
    "tokenizer.json",
    "special_tokens_map.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)


class _ClipModel(NeuralModel):
    def __init__(self, name: str, runtime: Runtime | None = None, shelf: Shelf | None = None) -> None:
        super().__init__(name, _clip_origin(name, shelf or Shelf()), runtime, shelf)

    @cached_property
    def files(self) -> list[Path]:
        return [self.shelf.locate(self.origin, _CONFIG), self.shelf.locate(self.origin, _CHECKPOINTS)]

    @cached_property
    def text_files(self) -> list[Path]:
        """What its text side takes from the hub besides: a tokenizer, and for some a transformer's config."""
        text, found = self.config["model_cfg"].get("text_cfg", {}), []
        if name := text.get("hf_tokenizer_name"):
            found += self.shelf.those_of(self.origin, _TOKENIZER) or self.shelf.those_of(name, _TOKENIZER)
            if not found:
                self.shelf.require_network(f"the tokenizer {name}")
        if name := text.get("hf_model_name"):
            beside = self.files[0].with_name("config.json")
            is_unpacked = self.shelf.find(self.origin, _CONFIG) and beside.is_file()
            found.append(beside if is_unpacked else self.shelf.locate(name, ["config.json"]))
        return found

    @property
    def packed_files(self) -> list[Path]:
        return [*self.files, *self.text_files]

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            config = json.loads(self.files[0].read_bytes())
            Preprocessing.from_open_clip(config)
        except (ValueError, KeyError, TypeError) as error:
            raise ModelUsageError(
                f"{self.files[0]} is not an open_clip config. Copy it again from the model's repository."
            ) from error
        return config

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.from_open_clip(self.config)

    @cached_property
    def weights_sha256(self) -> str:
        return self.shelf.digest(self.files[1])

    def identity(self) -> list[object]:
        return [self.weights_sha256, self.config["model_cfg"], astuple(self.preprocessing)]


class ClipEmbedder(_ClipModel):
    """`name` is a hub repository, `ARCHITECTURE:PRETRAINED` or a folder."""

    def build(self) -> Network:
        from phraselens_models.backends.network import Network
        from phraselens_models.catalog.clip_towers import image_tower
        from phraselens_models.catalog.heads import UnitLength

        return Network(image_tower(self.config, self.files[1]), UnitLength(), self.preprocessing)

    def embed(self, pictures: Iterable[Picture]) -> Iterator[np.ndarray | Undecodable | Failure]:
        return self.rows(pictures)


class ZeroShotLabeler(_ClipModel, NeuralLabeler):
    """Labels each image with the nearest entry of a vocabulary."""

    def __init__(
        self, vocabulary: Sequence[str], name: str, runtime: Runtime | None = None, shelf: Shelf | None = None
    ) -> None:
        super().__init__(name, runtime, shelf)
        self.vocabulary = list(dict.fromkeys(vocabulary))

    @cached_property
    def classes(self) -> list[Label]:
        return [Label(entry) for entry in self.vocabulary]

    def identity(self) -> list[object]:
        return [*super().identity(), PROMPT, self.vocabulary]

    def build(self) -> Network:
        import torch

        from phraselens_models.backends.network import Network
        from phraselens_models.catalog.clip_towers import image_tower
        from phraselens_models.catalog.heads import RowwiseLinear, TopClass, UnitLength

        encoded = bytearray(self.shelf.derived(f"{self.fingerprint}.f32", self._encode_vocabulary))
        vectors = torch.frombuffer(encoded, dtype=torch.float32).view(len(self.vocabulary), -1)
        head = torch.nn.Sequential(UnitLength(), RowwiseLinear(vectors), TopClass())
        return Network(image_tower(self.config, self.files[1]), head, self.preprocessing)

    def _encode_vocabulary(self) -> bytes:
        from phraselens_models.catalog.clip_towers import text_vectors

        prompts = [PROMPT.format(entry) for entry in self.vocabulary]
        return text_vectors(prompts, self.config, self.files[1], self.text_files).tobytes()


def _clip_origin(name: str, shelf: Shelf) -> str:
    name = name.removeprefix("hf-hub:")
    if Path(name).is_dir() or shelf.find(name, _CONFIG) or ("/" in name and is_repository(name)):
        return name
    import difflib

    import open_clip

    architecture, _, pretrained = name.partition(":")
    if repository := open_clip.get_pretrained_cfg(architecture, pretrained).get("hf_hub"):
        return "/".join(repository.split("/")[:2])
    near = difflib.get_close_matches(name, [":".join(pair) for pair in open_clip.list_pretrained()], n=3, cutoff=0)
    raise ModelUsageError(f"Unknown CLIP model {name!r}. Give a hub repository, a folder, or e.g. {', '.join(near)}.")
