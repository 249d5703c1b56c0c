"""Making a loaded network fast in torch."""

import torch
from torch import Tensor, nn

from phraselens_models.backends.devices import DTYPES
from phraselens_models.backends.folding import fold_batch_norm
from phraselens_models.backends.network import Forward, Network
from phraselens_models.backends.pointwise import replace_pointwise_convolutions
from phraselens_models.runtime import Runtime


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

    def forward(self, pixels: Tensor) -> Tensor:
        # Permuting the interleaved bytes gives channels-last layout without a copy.
        images = pixels.float().mul_(self.scale).add_(self.shift).to(self.dtype).permute(0, 3, 1, 2)
        return self.head(self.body(images).float())


def tuned(network: Network, runtime: Runtime) -> Forward:
    """The network as it runs fastest on a resolved runtime."""
    body = fold_batch_norm(network.body.eval().requires_grad_(False), network.preprocessing.size)
    forward = FromPixels(body, network, runtime)
    body.to(runtime.device, DTYPES[runtime.precision], memory_format=torch.channels_last)  # type: ignore[call-overload]
    if runtime.compile:
        return _compiled(forward, on_cuda=runtime.device.startswith("cuda"))
    if runtime.device.startswith("cuda") and runtime.precision != "fp32":  # in fp32, only convolutions use TF32
        replace_pointwise_convolutions(body)
    return forward


def _compiled(forward: Forward, on_cuda: bool) -> Forward:
    from torch._inductor import config

    compiled = torch.compile(forward, dynamic=False, options={"freezing": True, "triton.cudagraphs": on_cuda})

    def frozen(pixels: Tensor) -> Tensor:
        """Dynamo reads the setting before `options` apply, and would pass the weights in as inputs."""
        with config.patch(freezing=True):
            return compiled(pixels)

    return frozen
