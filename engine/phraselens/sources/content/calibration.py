"""When a picture counts as showing a phrase. The figures are for the default CLIP model."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

SHIPPED = Path(__file__).with_name("calibration.safetensors")
WINDOW = 0.025  # a picture this far behind a phrase's best shows something near it, and not the thing
_CALIBRATED_AT, _RISE_A_DECADE = 200, 0.008


@dataclass(frozen=True)
class Calibration:
    """A phrase must pass a gate, which goes by its text alone, and then each picture must pass a bar.

    Any phrase is near something in a large collection, so only the gate keeps "of the" without hits at every size.
    """

    gate: np.ndarray  # with `gate_bias`, a linear rule that tells what can be pictured
    gate_bias: np.ndarray
    centre: np.ndarray  # the mean phrase. Some pictures are near all text, and taking it off a query evens that out
    least: np.ndarray

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        save_file({name: np.atleast_1d(array).astype(np.float32) for name, array in asdict(self).items()}, path)

    def can_be_pictured(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors.astype(float) * self.gate).sum(axis=1) + self.gate_bias > 0

    def bar(self, images: int) -> float:
        """It rises as the best match by chance does."""
        return self.least.item() + _RISE_A_DECADE * math.log10(max(1, images / _CALIBRATED_AT))
