"""A loaded network, and the steps that every device's runner shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import call
from typing import Protocol

import numpy as np
from torch import Tensor, nn

from phraselens_models.images.preprocessing import Preprocessing
from phraselens_models.types import Undecodable

Row = np.ndarray | Undecodable
Forward = Callable[[Tensor], Tensor]


@dataclass
class Network:
    """`body` runs in the chosen precision. `head` stays in fp32, where close classes do not round to a tie."""

    body: nn.Module
    head: nn.Module
    preprocessing: Preprocessing
    keep_int8: Callable[[Callable[[], bytes]], bytes] = call  # makes the int8 model, or has it from before


class Runner(Protocol):
    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        """The head's output for each image, in order."""
        ...


def is_convolutional(body: nn.Module) -> bool:
    return sum(isinstance(module, nn.Conv2d) for module in body.modules()) > 1


def with_gaps(rows: Iterable[np.ndarray], inputs: Sequence[object]) -> list[Row]:
    """Line the rows up with the inputs, of which the undecodable ones have no row."""
    remaining = iter(rows)
    return [item if isinstance(item, Undecodable) else next(remaining) for item in inputs]
