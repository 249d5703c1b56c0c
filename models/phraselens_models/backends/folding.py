"""Fold each batch norm into the convolution that feeds it."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


@torch.no_grad()
def fold_batch_norm(model: nn.Module, size: tuple[int, int]) -> nn.Module:
    """An equivalent model without those batch norms, or the model itself where folding would change it.

    Pairs are found by watching one forward pass, which works for models that cannot be traced.
    """
    if not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        return model
    probe = torch.randn(1, 3, *size, generator=torch.Generator().manual_seed(0))
    folded = copy.deepcopy(model)
    expected, pairs = _watch(folded, probe)
    for name, convolution in pairs.items():
        norm = folded.get_submodule(name)
        assert isinstance(norm, nn.BatchNorm2d) and norm.running_mean is not None and norm.running_var is not None
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            convolution.weight, convolution.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        folded.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm's norms can hold their activation
    return folded if torch.dist(folded(probe), expected) <= 1e-3 * expected.norm() else model


def _watch(model: nn.Module, probe: Tensor) -> tuple[Tensor, dict[str, nn.Conv2d]]:
    """The model's output, and the convolution behind each batch norm that reads one directly."""
    names = {module: name for name, module in model.named_modules()}
    made_by: dict[Tensor, nn.Conv2d] = {}
    pairs: dict[str, nn.Conv2d] = {}

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            made_by[output] = module
        elif inputs[0] in made_by:
            pairs[names[module]] = made_by[inputs[0]]

    hooks = [module.register_forward_hook(note) for module in names if isinstance(module, nn.Conv2d | nn.BatchNorm2d)]
    output = model(probe)
    for hook in hooks:
        hook.remove()
    return output, pairs
