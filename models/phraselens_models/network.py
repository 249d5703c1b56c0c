"""A loaded network, and the steps that every device's runner shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from phraselens_models.devices import DTYPES
from phraselens_models.folding import fold_batch_norm
from phraselens_models.preprocessing import Preprocessing
from phraselens_models.runtime import Runtime
from phraselens_models.types import ModelUsageError, Undecodable

Row = np.ndarray | Undecodable
Forward = Callable[[Tensor], Tensor]


@dataclass
class Network:
    """`body` runs in the chosen precision. `head` stays in fp32, where close classes do not round to a tie."""

    body: nn.Module
    head: nn.Module
    preprocessing: Preprocessing
    int8_file: Path | None = None


class Runner(Protocol):
    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        """The head's output for each image, in order."""
        ...


class FromPixels(nn.Module):
    """Batch x height x width x RGB bytes in, the head's output out."""

    def __init__(self, body: Forward, network: Network, runtime: Runtime) -> None:
        super().__init__()
        self.body, self.head, self.dtype = body, network.head.to(runtime.device), DTYPES[runtime.precision]
        mean, std = (
            torch.tensor(channels, device=runtime.device)
            for channels in (network.preprocessing.mean, network.preprocessing.std)
        )
        self.scale, self.shift = 1 / (255 * std), -mean / std

    def normalise(self, pixels: Tensor) -> Tensor:
        # Permuting the interleaved bytes gives channels-last layout without a copy.
        return pixels.float().mul_(self.scale).add_(self.shift).to(self.dtype).permute(0, 3, 1, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.body(self.normalise(pixels)).float())


def is_convolutional(body: nn.Module) -> bool:
    return sum(isinstance(module, nn.Conv2d) for module in body.modules()) > 1


def tuned(network: Network, runtime: Runtime) -> Forward:
    """The network as it runs fastest on a resolved runtime."""
    body = fold_batch_norm(network.body.eval().requires_grad_(False), network.preprocessing.size)
    forward = FromPixels(body, network, runtime)
    if runtime.precision == "int8":
        from phraselens_models.int8 import quantised

        return FromPixels(quantised(body, network, forward.normalise), network, runtime)
    body.to(runtime.device, DTYPES[runtime.precision], memory_format=torch.channels_last)  # type: ignore[call-overload]
    if runtime.compile:
        on_cuda = runtime.device.startswith("cuda")
        return torch.compile(forward, dynamic=False, options={"freezing": True, "triton.cudagraphs": on_cuda})
    return forward


def local_runner(network: Network, runtime: Runtime) -> Runner:
    from phraselens_models.cpu import CpuRunner
    from phraselens_models.gpu import GpuRunner

    if runtime.gpu_decode and not runtime.device.startswith("cuda"):
        raise ModelUsageError("--gpu-decode needs a CUDA device to label new images. Leave it out here.")
    return (CpuRunner if runtime.device == "cpu" else GpuRunner)(network, runtime)


def with_gaps(rows: Iterable[np.ndarray], inputs: Sequence[object]) -> list[Row]:
    """Line the rows up with the inputs, of which the undecodable ones have no row."""
    remaining = iter(rows)
    return [item if isinstance(item, Undecodable) else next(remaining) for item in inputs]
