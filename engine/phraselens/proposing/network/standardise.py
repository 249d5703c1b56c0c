"""Scaling features to mean 0 and variance 1."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(width))
        self.spread = nn.Buffer(torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        self.centre.copy_(rows.float().mean(dim=0))
        self.spread.copy_(rows.float().std(dim=0, correction=0))
        self.spread[self.spread < 1e-4] = 1

    def forward(self, rows: Tensor) -> Tensor:
        return (rows.to(self.centre.dtype) - self.centre) / self.spread
