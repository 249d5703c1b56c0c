"""How models are run: options only, so that reading them costs no import of torch."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from phraselens_models.errors import ModelUsageError, did_you_mean

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]


@dataclass(frozen=True)
class Runtime:
    """Where and how a network runs. `batch_size` and `workers` are chosen for the device when None."""

    device: str = "auto"
    precision: Precision = "auto"
    batch_size: int | None = None
    workers: int | None = None
    compile: bool = False
    gpu_decode: bool = False
    ray: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            near = did_you_mean(self.device.replace("gpu", "cuda"), ("auto", "cpu", "cuda", "mps"))
            raise ModelUsageError(f"Unknown device {self.device!r}. {near}Use auto, cpu, cuda, cuda:N or mps.")
        if self.precision not in get_args(Precision):
            near = did_you_mean(self.precision.replace("loat", "p"), get_args(Precision))
            raise ModelUsageError(f"Unknown precision {self.precision!r}. {near}Use {', '.join(get_args(Precision))}.")
        if any(count is not None and count < 1 for count in (self.batch_size, self.workers)):
            raise ModelUsageError("--batch-size and --workers must be at least 1.")

    @property
    def reusable_precisions(self) -> tuple[str, ...]:
        """The precisions whose stored results serve this run, best first."""
        return ("fp32", "bf16", "fp16") if self.precision == "auto" else (self.precision,)
