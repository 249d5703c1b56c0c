"""Batched JPEG decoding and resizing on the GPU, for the files that need nothing special."""

import io
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from phraselens_models.backends.devices import is_out_of_memory
from phraselens_models.images.decoding import upright_turn
from phraselens_models.images.preprocessing import Preprocessing

log = logging.getLogger("phraselens.models")
_MAX_PIXELS = 2_000_000  # past this the CPU's reduced-size decoding does far less work
_MAX_ASPECT = 4


def suits(data: bytes) -> bool:
    """Whether this is a whole, upright, baseline colour JPEG of ordinary size."""
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
    except Exception:  # the CPU route gives the reason
        return False
    return (
        image.mode == "RGB"
        and data.endswith(b"\xff\xd9")
        and not image.info.get("progressive")
        and image.width * image.height <= _MAX_PIXELS
        and max(image.size) <= _MAX_ASPECT * min(image.size)
        and upright_turn(image) is None
    )


def decode(jpegs: Sequence[bytes], device: torch.device) -> list[Tensor] | None:
    """RGB x height x width bytes on the device, or None when the decoder refuses any of the files."""
    if not jpegs:
        return []
    if device.type == "cuda":
        # The decoder writes from a stream of its own, into memory that queued kernels may still be using.
        torch.cuda.current_stream(device).synchronize()
    encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in jpegs]
    try:
        return _decoder()(encoded, mode="RGB", device=device)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        return None


@cache
def _decoder() -> Callable[..., list[Tensor]]:
    try:
        return import_module("torchcodec.decoders").decode_jpeg
    except (ImportError, AttributeError, RuntimeError, OSError):  # absent, older than 0.16, or for another torch
        log.info("Decoding with torchvision, which has deprecated that from 0.29. Its successor is torchcodec.")
        return import_module("torchvision.io").decode_jpeg


def resize_into(batch: Tensor, slots: Sequence[int], images: Sequence[Tensor], preprocessing: Preprocessing) -> None:
    """Scale and crop each image into its slot, with one call for all the images of a size."""
    by_size: dict[tuple[int, int], dict[int, Tensor]] = defaultdict(dict)
    for slot, image in zip(slots, images, strict=True):
        by_size[image.shape[1], image.shape[2]][slot] = image
    kept_height, kept_width = preprocessing.size
    mode = "bilinear" if preprocessing.interpolation == "bilinear" else "bicubic"
    crops = []
    for size, group in by_size.items():
        height, width, top, left = preprocessing.geometry(*size)
        scaled = interpolate(torch.stack(list(group.values())).float(), (height, width), mode=mode, antialias=True)
        crops.append(scaled[..., top : top + kept_height, left : left + kept_width])
    if crops:
        in_order = [slot for group in by_size.values() for slot in group]
        batch[in_order] = torch.cat(crops).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1)
