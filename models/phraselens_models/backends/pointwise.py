"""1x1 convolutions as matrix products. On CUDA, torch adds a convolution's bias in a slow pass of its own."""

from torch import Tensor, nn
from torch.nn.functional import linear


class _Pointwise(nn.Module):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight = convolution.weight
        self.bias = convolution.bias
        self.stride = convolution.stride

    def forward(self, images: Tensor) -> Tensor:
        sampled = images[:, :, :: self.stride[0], :: self.stride[1]]
        pixels = sampled.permute(0, 2, 3, 1).contiguous()  # no copy, where the channels come last
        return linear(pixels, self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


def replace_pointwise_convolutions(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        is_plain = type(module) is nn.Conv2d and module.groups == 1 and module.padding == (0, 0)
        if is_plain and module.kernel_size == (1, 1) and module.bias is not None:
            model.set_submodule(name, _Pointwise(module))
