"""The precision in which the fits run."""

import torch

from phraselens_models.backends.devices import best_precision


def fastest_dtype(device: str = "cpu") -> torch.dtype:
    """A CPU that has to emulate bf16 is several times faster in fp32."""
    return torch.float32 if best_precision(device) == "fp32" else torch.bfloat16
