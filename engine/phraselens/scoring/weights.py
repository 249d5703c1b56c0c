"""The fitted stages, and their safetensors file."""

import copy
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from phraselens.errors import UsageError, cause_of
from phraselens.proposing.network.concepts import ConceptNetwork
from phraselens.proposing.network.encoders.phrases import PhraseStage
from phraselens.proposing.network.encoders.stages import TextStages
from phraselens.proposing.network.encoders.words import WordStage
from phraselens.records import StrPath
from phraselens.scoring.pictures import KEPT_LIFT, PictureStage
from phraselens_models.files import whole_file

ENCODER_FORMAT, NETWORK_FORMAT = 1, 2
SHIPPED = Path(__file__).with_name("shipped.safetensors")
Stage = TypeVar("Stage", bound=nn.Module)


@dataclass(frozen=True)
class Weights:
    """`text` reads the sentences. `pictures` has a stage for each kind of source that was fitted."""

    text: ConceptNetwork | TextStages
    pictures: Mapping[str, PictureStage] = field(default_factory=dict)
    name: str = "these weights"

    def save(self, path: StrPath) -> None:
        with whole_file(Path(path)) as file:
            file.write(safetensors.torch.save(self._tensors(), {"phraselens": json.dumps(self.about())}))

    def about(self) -> dict[str, Any]:
        """The file's metadata, which tells these weights from any others."""
        checksum = _checksum(self._tensors())
        text = self.text
        if isinstance(text, TextStages):
            return {"format": ENCODER_FORMAT, "encoders": [[text.encoder, text.fingerprint]], "checksum": checksum}
        return {"format": NETWORK_FORMAT, "kinds": text.kinds, "vocabulary": text.fingerprint, "checksum": checksum}

    def _tensors(self) -> dict[str, Tensor]:
        modules = nn.ModuleDict(dict(self.pictures))
        if isinstance(self.text, ConceptNetwork):
            modules["network"] = self.text
        else:
            modules["words0"] = self.text.words
            if self.text.phrases:
                modules["phrases0"] = self.text.phrases
        return {name: tensor.float() for name, tensor in modules.state_dict().items()}


def for_scoring(stage: Stage) -> Stage:
    """In double precision, the last bits that depend on a batch are far below the digits of a score."""
    return copy.deepcopy(stage).double().eval().requires_grad_(False)


@cache
def shipped_weights() -> Weights:
    return replace(load_weights(SHIPPED), name="the default scorer")


def holds_weights(path: StrPath) -> bool:
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        return "phraselens" in (file.metadata() or {})
    return False


def load_weights(path: StrPath) -> Weights:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            metadata = file.metadata() or {}
        if "phraselens" not in metadata:
            raise UsageError(f"{path} holds some other model. --scorer takes a file written by `phraselens fit`.")
        about = json.loads(metadata["phraselens"])
        if about["format"] not in (ENCODER_FORMAT, NETWORK_FORMAT):
            raise UsageError(f"{path} is a scorer of format {about['format']}. Upgrade phraselens, or fit it again.")
        if about["checksum"] != _checksum(tensors):
            raise ValueError("its checksum is wrong")
        return _assemble(tensors, about, str(path))
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = cause_of(error).partition("\n")[0]
        raise UsageError(
            f"{path} is damaged or not a scorer ({cause}). Make it again with `phraselens fit`."
        ) from error


def _assemble(tensors: dict[str, Tensor], about: dict[str, Any], name: str) -> Weights:
    by_stage: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        stage, _, parameter = key.partition(".")
        by_stage.setdefault(stage, {})[parameter] = tensor

    def standardising(kind: Callable[[int], Stage], stage: str) -> Stage:
        return _built(partial(kind, len(by_stage[stage]["standardise.centre"])), by_stage[stage])

    pictures = {kind: standardising(PictureStage, kind) for kind in KEPT_LIFT if kind in by_stage}
    if about["format"] == NETWORK_FORMAT:
        make = partial(ConceptNetwork, [*map(str, about["kinds"])], about["vocabulary"])
        return Weights(_built(make, by_stage["network"]), pictures, name)
    encoder, fingerprint = about["encoders"][0]
    phrases = standardising(PhraseStage, "phrases0") if "phrases0" in by_stage else None
    return Weights(TextStages(encoder, fingerprint, standardising(WordStage, "words0"), phrases), pictures, name)


def _built(make: Callable[[], Stage], tensors: dict[str, Tensor]) -> Stage:
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        stage = make()
    stage.load_state_dict(tensors)
    return for_scoring(stage)


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
