"""The last, fp32 step of each kind of network."""

import torch
from torch import Tensor, nn

from phraselens_models.types import MAX_TOP


class TopClass(nn.Module):
    """Logits to (class index, probability) pairs, best first. With `groups`, probabilities are summed by group."""

    groups: Tensor | None

    def __init__(self, groups: list[int] | None = None) -> None:
        super().__init__()
        self.register_buffer("groups", None if groups is None else torch.tensor(groups))
        self.group_count = 0 if groups is None else max(groups) + 1

    def forward(self, logits: Tensor) -> Tensor:
        probabilities = logits.softmax(dim=1)
        if self.groups is not None:
            totals = probabilities.new_zeros(len(logits), self.group_count)
            probabilities = totals.index_add_(1, self.groups, probabilities)
        confidence, index = probabilities.topk(min(MAX_TOP, probabilities.shape[1]))
        return torch.stack([index.float(), confidence], dim=2).flatten(1)


class RowwiseLinear(nn.Module):
    """A linear layer that in torch on the CPU takes one row at a time, since BLAS rounds by a row's place."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight.detach().float().contiguous())
        self.bias = nn.Buffer(torch.zeros(len(weight)) if bias is None else bias.detach().float())

    def forward(self, features: Tensor) -> Tensor:
        if features.is_cpu and not torch.jit.is_tracing():
            return torch.cat([nn.functional.linear(row, self.weight, self.bias) for row in features.split(1)])
        return nn.functional.linear(features, self.weight, self.bias)


class UnitLength(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=1)
