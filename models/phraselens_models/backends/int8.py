"""A graph in 8 bits, calibrated on fixed photos and never on the user's."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from phraselens_models.backends.devices import int8_bits
from phraselens_models.backends.equalising import convolutions_of, equalise, inputs_of
from phraselens_models.backends.vino import Graph, compiled, ops
from phraselens_models.errors import ModelUsageError
from phraselens_models.images.photos import crops
from phraselens_models.images.preprocessing import Preprocessing

log = logging.getLogger("phraselens.models")
_PHOTOS = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "rocket.jpg",
    "motorcycle_left.png",
    "camera.png",
    "grass.png",
    "page.png",
)
_CROPS_A_PHOTO = 4
_LEFT_AS_THEY_ARE = 5  # the first convolutions gain the least time, and would cause half of the error
_LEAST_COSINE = 0.9


def quantised(graph: Graph, preprocessing: Preprocessing) -> Graph:
    """No scale depends on the batch: a convolution's is fixed, and a transformer's goes by the token."""
    log.info("Quantising the model; the result is kept for later runs.")
    pixels = np.stack([preprocessing.pixels(crop) for photo in _PHOTOS for crop in crops(photo, _CROPS_A_PHOTO, 0.3)])  # type: ignore[misc]
    size = graph.input().shape[0]
    batches = list(np.resize(pixels, (-(-len(pixels) // size), size, *pixels.shape[1:])))
    probes = np.resize(pixels[::_CROPS_A_PHOTO], batches[0].shape)
    before = compiled(graph)([probes])[0]
    if len(convolutions_of(graph)) > 1:
        equalise(graph, batches)
        _quantise_convolutions(graph, batches, levels=63 if int8_bits() == 7 else 127)
    else:  # a transformer's activations have outliers that no fixed scale can hold
        _quantise_products(graph)
    graph.validate_nodes_and_infer_types()
    after = compiled(graph)([probes])[0]
    cosine = np.mean(np.vecdot(before, after) / np.sqrt(np.vecdot(before, before) * np.vecdot(after, after)))
    if not cosine >= _LEAST_COSINE:
        raise ModelUsageError(
            f"int8 spoils this model (its features keep a cosine of {cosine:.2f}). Use --precision auto."
        )
    return graph


def _quantise_convolutions(graph: Graph, batches: Sequence[np.ndarray], levels: int) -> None:
    """Each filter is rounded to ±`levels` steps, and its mean error is taken out through its bias."""
    convolutions = convolutions_of(graph)[_LEFT_AS_THEY_ARE:]
    by_batch = [
        [(tensor.min(), tensor.max(), tensor.mean(axis=(0, 2, 3))) for tensor in own]
        for own in inputs_of(graph, convolutions, batches)
    ]
    for own, figures in zip(convolutions, zip(*by_batch, strict=True), strict=True):
        lows, highs, means = zip(*figures, strict=True)
        steps, step = _rounded(own.weight, (1, 2, 3), levels)
        own.update(own.weight, own.bias + (own.weight - steps * step).sum(axis=(2, 3)) @ np.mean(means, axis=0))
        weight = ops.multiply(ops.convert(ops.constant(steps.astype(np.int8)), "f32"), step)
        own.node.input(1).replace_source_output(weight.output(0))
        source = own.node.input_value(0)
        if source.get_node().get_type_name() != "FakeQuantize":
            readers = source.get_target_inputs()
            node = _in_8_bits(source, min(lows), max(highs))
            for reader in readers:  # a shortcut reads the bytes too, so that no float is ever stored
                if reader.get_node().get_type_name() in ("Convolution", "Add"):
                    reader.replace_source_output(node.output(0))


def _in_8_bits(source: Any, low: float, high: float) -> Any:
    high = max(high, -low, 1e-6)
    limits = [np.float32(limit) for limit in (-high * 128 / 127 if low < 0 else 0, high)]
    return ops.fake_quantize(source, *map(ops.constant, limits * 2), 256)


def _quantise_products(graph: Graph) -> None:
    for node in graph.get_ordered_ops():
        weight = node.input_value(1).get_node() if node.get_type_name() == "MatMul" else None
        if weight and weight.get_type_name() == "Constant" and weight.data.ndim == 2:
            steps, step = _rounded(weight.data, (1,) if node.get_transpose_b() else (0,), 127)
            unsigned, zero = (ops.convert(ops.constant((x + 128).astype(np.uint8)), "f32") for x in (steps, step * 0))
            node.input(1).replace_source_output(ops.multiply(ops.subtract(unsigned, zero), step).output(0))


def _rounded(weight: np.ndarray, axes: tuple[int, ...], levels: int) -> tuple[np.ndarray, np.ndarray]:
    step = np.maximum(np.abs(weight).max(axis=axes, keepdims=True), 1e-12) / levels
    return np.round(weight / step), step
