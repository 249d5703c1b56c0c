"""Evening out the channels of a convolutional graph, ahead of 8 bits.

One scale must suit all the channels of a tensor. ReLU, addition and pooling commute with scaling a channel,
so the convolutions that write a connected set of such tensors can scale a channel, and those that read it can
make up for that, without changing the result.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from phraselens_models.backends.vino import Graph, compiled, ops, ov

_COMMUTING = ("Relu", "Add", "MaxPool")
_STRENGTH = 0.4  # the rest of the unevenness moves into the weights
_FLOOR = 0.03  # a channel that the calibration photos barely wake may still be used by others


class Convolution(NamedTuple):
    """One that is not grouped, and the addition of its bias."""

    node: Any
    biased: Any

    @property
    def weight(self) -> np.ndarray:
        return self.node.input_value(1).get_node().data

    @property
    def bias(self) -> np.ndarray:
        return self.biased.input_value(1).get_node().data.ravel()

    def update(self, weight: np.ndarray, bias: np.ndarray) -> None:
        for node, values in ((self.node, weight), (self.biased, bias.reshape(1, -1, 1, 1))):
            node.input(1).replace_source_output(ops.constant(values.astype(np.float32)).output(0))


def convolutions_of(graph: Graph) -> list[Convolution]:
    def has_constant(node: Any, kind: str) -> bool:
        return node.get_type_name() == kind and node.input_value(1).get_node().get_type_name() == "Constant"

    additions = (node for node in graph.get_ordered_ops() if has_constant(node, "Add"))
    pairs = (Convolution(node.input_value(0).get_node(), node) for node in additions)
    plain = (pair for pair in pairs if has_constant(pair.node, "Convolution") and pair.weight.ndim == 4)
    return [x for x in plain if len(x.node.output(0).get_target_inputs()) == 1 and len(x.bias) == len(x.weight)]


def inputs_of(graph: Graph, convolutions: Sequence[Convolution], batches: Iterable[np.ndarray]) -> Iterable[list[Any]]:
    """For each batch, what each of these convolutions reads."""
    watched = compiled(ov.Model([ops.result(own.node.input_value(0)) for own in convolutions], graph.get_parameters()))
    return (list(watched([batch]).to_tuple()) for batch in batches)


@dataclass
class _Stream:
    """Tensors that share their channels, and the convolutions on either side of them, by number."""

    writers: list[int] = field(default_factory=list)
    readers: list[int] = field(default_factory=list)
    is_closed: bool = True


def equalise(graph: Graph, batches: Sequence[np.ndarray]) -> None:
    convolutions = convolutions_of(graph)
    by_batch = [[tensor.max(axis=(0, 2, 3)) for tensor in own] for own in inputs_of(graph, convolutions, batches)]
    peaks = [np.max(own, axis=0) for own in zip(*by_batch, strict=True)]
    for stream in _streams(graph, convolutions):
        if stream.is_closed and stream.writers and stream.readers:
            peak = np.max([peaks[reader] for reader in stream.readers], axis=0)
            scale = np.maximum(peak / (peak.max() or 1), _FLOOR) ** _STRENGTH
            for own in map(convolutions.__getitem__, stream.writers):
                own.update(own.weight / scale[:, None, None, None], own.bias / scale)
            for own in map(convolutions.__getitem__, stream.readers):
                own.update(own.weight * scale[:, None, None], own.bias)


def _streams(graph: Graph, convolutions: Sequence[Convolution]) -> list[_Stream]:
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        return root(parents[name]) if parents.get(name, name) != name else name

    def sources(node: Any) -> list[str]:
        return [value.get_node().name for value in node.input_values()]

    inside = {node.name for own in convolutions for node in own}
    others = [node for node in graph.get_ordered_ops() if node.name not in inside]
    for node in others:
        for name in sources(node) if node.get_type_name() in _COMMUTING else ():
            parents[root(name)] = root(node.name)
    streams: dict[str, _Stream] = defaultdict(_Stream)
    for number, own in enumerate(convolutions):
        streams[root(sources(own.node)[0])].readers.append(number)
        streams[root(own.biased.name)].writers.append(number)
    for node in others:
        for name in (node.name, *sources(node)) if node.get_type_name() not in _COMMUTING else ():
            streams[root(name)].is_closed = False
    return list(streams.values())
