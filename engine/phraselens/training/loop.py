"""Gradient descent, the same for every stage that reads text."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from phraselens.scoring.weights import Stage, for_scoring


@dataclass(frozen=True)
class Recipe:
    epochs: int = 8
    rate: float = 3e-3
    batch: int = 32
    least_steps: int = 0


def train(make: Callable[[], Stage], loss: Callable[[Stage, Tensor], Tensor], draws: Tensor, recipe: Recipe) -> Stage:
    """`loss` takes a batch of example numbers. `draws` says how often each example is drawn in an epoch."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        stage = make()
        stage.float().train().requires_grad_()
        optimiser = torch.optim.AdamW(stage.parameters(), weight_decay=0.05, fused=True)
        batches = list(_batches(draws, recipe))
        warm_up_steps = min(50, 1 + len(batches) // 10)
        for step, batch in enumerate(batches):
            warm_up = (step + 1) / warm_up_steps
            decay = 1 - step / len(batches)
            optimiser.param_groups[0]["lr"] = recipe.rate * min(warm_up, decay)
            optimiser.zero_grad()
            (loss(stage, batch) / len(batch)).backward()
            nn.utils.clip_grad_norm_(stage.parameters(), 2.0, foreach=True)
            optimiser.step()
    return for_scoring(stage)


def _batches(draws: Tensor, recipe: Recipe) -> Iterator[Tensor]:
    steps_an_epoch = math.ceil(float(draws.sum()) / recipe.batch)
    epochs = max(recipe.epochs, math.ceil(recipe.least_steps / steps_an_epoch))
    for _ in range(epochs):
        whole_draws = (draws + torch.rand(len(draws))).long()
        drawn = torch.repeat_interleave(whole_draws)
        yield from drawn[torch.randperm(len(drawn))].split(recipe.batch)
