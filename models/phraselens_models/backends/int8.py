"""8-bit inference on the CPU with ONNX Runtime, calibrated on fixed photos and never on the user's."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phraselens_models.backends.devices import int8_bits
from phraselens_models.backends.network import Forward, Network, is_convolutional
from phraselens_models.images.photos import crops
from phraselens_models.quiet import quiet
from phraselens_models.types import ModelUsageError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # official builds report home unless this is set before they load
try:
    import onnx
    import onnxruntime
    import onnxscript  # noqa: F401 (torch's exporter needs it)
    from onnxruntime import quantization

    from phraselens_models.backends.equalising import equalise, round_weights
except ImportError:
    raise ModelUsageError("--precision int8 needs the extra: pip install '.[int8]' in the phraselens folder.") from None
onnxruntime.disable_telemetry_events()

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
_LEAST_COSINE = 0.9


def quantised(body: nn.Module, network: Network, normalise: Callable[[Tensor], Tensor]) -> Forward:
    """The body in int8. It takes an image at a time, so that no scale depends on the batch."""
    return _session(network.keep_int8(lambda: _calibrated(body, network, normalise)))


def _calibrated(body: nn.Module, network: Network, normalise: Callable[[Tensor], Tensor]) -> bytes:
    log.info("Quantising the model; the result is kept for later runs.")
    pixels = [network.preprocessing.pixels(crop) for photo in _PHOTOS for crop in crops(photo, _CROPS_A_PHOTO, 0.3)]
    images = normalise(torch.from_numpy(np.stack(pixels)))  # type: ignore[arg-type]
    model = _quantise(body, images, narrow=int8_bits() == 7)
    forward, probes = _session(model), images[::_CROPS_A_PHOTO]
    if (cosine := float(torch.cosine_similarity(forward(probes), body(probes)).mean())) < _LEAST_COSINE:
        raise ModelUsageError(
            f"int8 spoils this model (its features keep a cosine of {cosine:.2f}). Use --precision auto."
        )
    return model


class _ChannelsLast(nn.Module):
    """Integer convolutions want this layout, and the pixels already have it."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, image: Tensor) -> Tensor:
        return self.body(image.permute(0, 3, 1, 2))


def _feeds(images: Tensor) -> Iterator[dict[str, np.ndarray]]:
    return ({"image": image[None]} for image in images.permute(0, 2, 3, 1).contiguous().numpy())


def _session(model: bytes) -> Forward:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda images: torch.from_numpy(np.concatenate([session.run(None, feed)[0] for feed in _feeds(images)]))


class _Calibration:
    def __init__(self, images: Tensor) -> None:
        self.feeds = _feeds(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def _quantise(body: nn.Module, images: Tensor, narrow: bool) -> bytes:
    with tempfile.TemporaryDirectory() as folder, quiet():
        plain, small = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        example = images[:1].permute(0, 2, 3, 1).contiguous()
        torch.onnx.export(_ChannelsLast(body).eval(), (example,), plain, input_names=["image"], verbose=False)
        options: dict[str, Any] = {
            "per_channel": True,
            "reduce_range": narrow,
            "weight_type": quantization.QuantType.QInt8,
        }
        if is_convolutional(body):
            graph, feeds = onnx.load(plain), list(_feeds(images))
            equalise(graph, feeds)
            round_weights(graph, feeds, levels=64 if narrow else 127)
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(graph, small, _Calibration(images), activation_type=unsigned, **options)
        else:  # a transformer's activations have outliers that no fixed scale can hold
            quantization.quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], **options)
        return small.read_bytes()
