"""The fitted stages, and their safetensors file."""

import copy
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from phraselens.errors import UsageError, cause_of
from phraselens.proposing.network.phrases import PhraseStage
from phraselens.proposing.network.stages import TextStages
from phraselens.proposing.network.words import WordStage
from phraselens.records import StrPath
from phraselens.scoring.pictures import KEPT_LIFT, PictureStage
from phraselens_models.files import whole_file

FORMAT = 1
SHIPPED = Path(__file__).with_name("shipped.safetensors")
Stage = TypeVar("Stage", bound=nn.Module)


@dataclass(frozen=True)
class Weights:
    """`text` has the stages for each encoder. `pictures` has a stage for each kind of source that was fitted."""

    text: list[TextStages]
    pictures: Mapping[str, PictureStage] = field(default_factory=dict)
    name: str = "these weights"

    def save(self, path: StrPath) -> None:
        with whole_file(Path(path)) as file:
            file.write(safetensors.torch.save(self._tensors(), {"phraselens": json.dumps(self.about())}))

    def about(self) -> dict[str, Any]:
        """The file's metadata, which tells these weights from any others."""
        encoders = [[stages.encoder, stages.fingerprint] for stages in self.text]
        return {"format": FORMAT, "encoders": encoders, "checksum": _checksum(self._tensors())}

    def _tensors(self) -> dict[str, Tensor]:
        modules = nn.ModuleDict(dict(self.pictures))
        for number, stages in enumerate(self.text):
            modules[f"words{number}"] = stages.words
            if stages.phrases:
                modules[f"phrases{number}"] = stages.phrases
        return {name: tensor.float() for name, tensor in modules.state_dict().items()}


def for_scoring(stage: Stage) -> Stage:
    """In double precision, the last bits that depend on a batch are far below the digits of a score."""
    return copy.deepcopy(stage).double().eval().requires_grad_(False)


@cache
def shipped_weights() -> Weights:
    return load_weights(SHIPPED)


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
        if about["format"] != FORMAT:
            raise UsageError(f"{path} is a scorer of format {about['format']}. Upgrade phraselens, or fit it again.")
        if about["checksum"] != _checksum(tensors):
            raise ValueError("its checksum is wrong")
        return _assemble(tensors, about["encoders"], str(path))
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = cause_of(error).partition("\n")[0]
        raise UsageError(
            f"{path} is damaged or not a scorer ({cause}). Make it again with `phraselens fit`."
        ) from error


def _assemble(tensors: dict[str, Tensor], encoders: list[list[str]], name: str) -> Weights:
    by_stage: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        stage, _, parameter = key.partition(".")
        by_stage.setdefault(stage, {})[parameter] = tensor

    text = []
    for number, (encoder, fingerprint) in enumerate(encoders):
        words = _built(WordStage, by_stage[f"words{number}"])
        phrase_tensors = by_stage.get(f"phrases{number}")
        phrases = _built(PhraseStage, phrase_tensors) if phrase_tensors else None
        text.append(TextStages(encoder, fingerprint, words, phrases))
    pictures = {kind: _built(PictureStage, by_stage[kind]) for kind in KEPT_LIFT if kind in by_stage}
    return Weights(text, pictures, name)


def _built(kind: type[Stage], tensors: dict[str, Tensor]) -> Stage:
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        stage = kind(len(tensors["standardise.centre"]))
    stage.load_state_dict(tensors)
    return for_scoring(stage)


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
