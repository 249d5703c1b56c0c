"""Preparing a convolutional ONNX graph for 8 bits: evening out its channels, and rounding without bias.

One scale must suit all the channels of a tensor. ReLU, addition and pooling commute with scaling a channel,
so the convolutions that write a connected set of such tensors can scale a channel, and those that read it can
make up for that, without changing the result.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

Feeds = Sequence[dict[str, np.ndarray]]
_COMMUTING = ("Relu", "Add", "MaxPool")
_STRENGTH = 0.4  # the rest of the unevenness moves into the weights
_FLOOR = 0.03  # a channel that the calibration photos barely wake may still be used by others


@dataclass
class _Stream:
    """Tensors that share their channels, and the convolutions on either side of them."""

    writers: list[Any] = field(default_factory=list)
    readers: list[Any] = field(default_factory=list)
    is_closed: bool = True


def equalise(model: Any, feeds: Feeds) -> None:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    streams = [stream for stream in _streams(model.graph) if stream.is_closed and stream.writers and stream.readers]
    peaks = _by_channel(model, (reader for stream in streams for reader in stream.readers), feeds, np.max)

    def multiply(name: str, factors: np.ndarray, axis: int) -> None:
        array = numpy_helper.to_array(weights[name])
        shape = [-1 if other == axis else 1 for other in range(array.ndim)]
        weights[name].CopyFrom(numpy_helper.from_array(array * factors.reshape(shape), name))

    for stream in streams:
        peak = np.max([peaks[reader.input[0]] for reader in stream.readers], axis=0)
        scale = np.maximum(peak / (peak.max() or 1), _FLOOR) ** _STRENGTH
        for name in (name for writer in stream.writers for name in writer.input[1:]):
            multiply(name, 1 / scale, axis=0)
        for reader in stream.readers:
            multiply(reader.input[1], scale, axis=1)


def round_weights(model: Any, feeds: Feeds, levels: int) -> None:
    """Round each filter to ±`levels` steps ahead of the quantiser, and take the mean error out through its bias."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    convolutions = [node for node in _plain_convolutions(model.graph) if len(node.input) == 3]
    means = _by_channel(model, convolutions, feeds, np.mean)
    for source, *names in (node.input for node in convolutions):
        weight, bias = (numpy_helper.to_array(weights[name]) for name in names)
        step = np.maximum(np.abs(weight).max(axis=(1, 2, 3), keepdims=True), 1e-12) / levels
        rounded = np.round(weight / step) * step
        for name, array in zip(
            names, (rounded, bias + (weight - rounded).sum(axis=(2, 3)) @ means[source]), strict=True
        ):
            weights[name].CopyFrom(numpy_helper.from_array(array, name))


def _plain_convolutions(graph: Any) -> list[Any]:
    """Those that are not grouped, and share their weights with no other."""
    uses, stored = Counter(name for node in graph.node for name in node.input), {t.name for t in graph.initializer}
    return [
        node
        for node in graph.node
        if node.op_type == "Conv"
        and not any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
        and all(uses[name] == 1 and name in stored for name in node.input[1:])
    ]


def _streams(graph: Any) -> Iterable[_Stream]:
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        return root(parents[name]) if parents.get(name, name) != name else name

    for node in graph.node:
        for name in node.input if node.op_type in _COMMUTING else ():
            parents[root(name)] = root(node.output[0])
    streams: dict[str, _Stream] = defaultdict(_Stream)
    plain = {node.output[0] for node in _plain_convolutions(graph)}
    for tensor in (*graph.input, *graph.output, *graph.initializer):
        streams[root(tensor.name)].is_closed = False
    for node in graph.node:
        if node.output[0] in plain:
            streams[root(node.input[0])].readers.append(node)
            streams[root(node.output[0])].writers.append(node)
        elif node.op_type not in _COMMUTING:
            for name in (*node.input, *node.output):
                streams[root(name)].is_closed = False
    return streams.values()


def _by_channel(model: Any, convolutions: Iterable[Any], feeds: Feeds, reduce: Any) -> dict[str, np.ndarray]:
    """For the input of each convolution, a figure for each channel over all the feeds."""
    names = sorted({convolution.input[0] for convolution in convolutions})
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(watched.SerializeToString(), providers=["CPUExecutionProvider"])
    by_image = [[reduce(tensor, axis=(0, 2, 3)) for tensor in session.run(names, feed)] for feed in feeds if names]
    return {name: reduce(figures, axis=0) for name, figures in zip(names, zip(*by_image, strict=True), strict=True)}
