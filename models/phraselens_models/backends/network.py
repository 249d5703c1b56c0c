"""A loaded network, and the steps that every device's runner shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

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


class Blueprint(NamedTuple):
    """A network that is not built yet. The keys name it, and its body alone, so a runner may keep what it makes."""

    build: Callable[[], Network]
    preprocessing: Preprocessing
    key: str
    body_key: str


class Runner(Protocol):
    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        """The head's output for each image, in order."""
        ...


def cpu_batch_size(body: nn.Module) -> int:
    """Convolutions want their activations to stay in cache; transformers want tall matrices."""
    return 4 if sum(isinstance(module, nn.Conv2d) for module in body.modules()) > 1 else 8


def with_gaps(rows: Iterable[np.ndarray], inputs: Sequence[object]) -> list[Row]:
    """Line the rows up with the inputs, of which the undecodable ones have no row."""
    remaining = iter(rows)
    return [item if isinstance(item, Undecodable) else next(remaining) for item in inputs]
