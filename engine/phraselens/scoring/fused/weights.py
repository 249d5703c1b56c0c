"""The fitted stages, and their safetensors file."""

import copy
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from phraselens.errors import UsageError, cause_of
from phraselens.records import StrPath
from phraselens.scoring.fused.phrases import PhraseStage
from phraselens.scoring.fused.pictures import PLAIN_HIT, PictureStage
from phraselens.scoring.fused.words import WordStage
from phraselens_models.files import whole_file

FORMAT = 1
SHIPPED = Path(__file__).with_name("shipped.safetensors")
Stage = TypeVar("Stage", bound=nn.Module)


@dataclass(frozen=True)
class TextStages:
    """Fitted for the encoder whose weights have this `fingerprint`. `phrases` is None where it embeds none."""

    encoder: str
    fingerprint: str
    words: WordStage
    phrases: PhraseStage | None


@dataclass(frozen=True)
class Weights:
    """`pictures` has a stage for each kind of source that it was fitted with."""

    text: list[TextStages]
    pictures: Mapping[str, PictureStage] = field(default_factory=dict)
    name: str = "these weights"

    def save(self, path: StrPath) -> None:
        stages: dict[str, nn.Module] = dict(self.pictures)
        for number, own in enumerate(self.text):
            stages |= {f"words{number}": own.words} | ({f"phrases{number}": own.phrases} if own.phrases else {})
        tensors = {name: tensor.float() for name, tensor in nn.ModuleDict(stages).state_dict().items()}
        encoders = [[own.encoder, own.fingerprint] for own in self.text]
        about = {"format": FORMAT, "encoders": encoders, "checksum": _checksum(tensors)}
        with whole_file(Path(path)) as file:
            file.write(safetensors.torch.save(tensors, {"phraselens": json.dumps(about)}))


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
    def stage(kind: type[Stage], prefix: str) -> Stage:
        own = {key.partition(".")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{prefix}.")}
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
            built = kind(len(own["standardise.centre"]))
        built.load_state_dict(own)
        return for_scoring(built)

    present = {key.partition(".")[0] for key in tensors}
    text = [
        TextStages(
            encoder,
            fingerprint,
            stage(WordStage, f"words{number}"),
            stage(PhraseStage, f"phrases{number}") if f"phrases{number}" in present else None,
        )
        for number, (encoder, fingerprint) in enumerate(encoders)
    ]
    return Weights(text, {kind: stage(PictureStage, kind) for kind in present & PLAIN_HIT.keys()}, name)


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
