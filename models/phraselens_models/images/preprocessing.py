"""A model's own resize and crop, from encoded bytes to pixels."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from phraselens_models.images.decoding import decode, decode_for_each
from phraselens_models.types import Undecodable


@dataclass(frozen=True)
class Preprocessing:
    """Scale an image to `scaled` (height, width), then cut `size` from its centre.

    `mode` is how it meets `scaled`: "center" covers it, "squash" stretches to it, "border" fits inside it.
    """

    size: tuple[int, int]
    scaled: tuple[int, int]
    mode: str
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    border_colour: tuple[int, ...] = (0, 0, 0)

    @classmethod
    def from_timm(cls, config: Mapping[str, Any]) -> Self:
        _, height, width = config["input_size"]
        share = config.get("crop_pct") or 0.875
        return cls(
            size=(height, width),
            scaled=(math.floor(height / share), math.floor(width / share)),
            mode=config.get("crop_mode") or "center",
            interpolation=config.get("interpolation", "bicubic"),
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
            border_colour=tuple(round(255 * channel) for channel in config["mean"]),
        )

    @classmethod
    def from_open_clip(cls, config: Mapping[str, Any]) -> Self:
        side = config["model_cfg"]["vision_cfg"].get("image_size", 224)
        size = (side, side) if isinstance(side, int) else (side[0], side[1])
        options = config.get("preprocess_cfg", {})
        return cls(
            size=size,
            scaled=size,
            mode={"shortest": "center", "squash": "squash", "longest": "border"}[
                options.get("resize_mode", "shortest")
            ],
            interpolation="bilinear" if options.get("interpolation") == "bilinear" else "bicubic",
            mean=tuple(options.get("mean", (0.48145466, 0.4578275, 0.40821073))),
            std=tuple(options.get("std", (0.26862954, 0.26130258, 0.27577711))),
        )

    def geometry(self, height: int, width: int) -> tuple[int, int, int, int]:
        """The scaled height and width of such an image, and the top and left of the crop within it."""
        new_height, new_width = self.scaled
        is_tall = height * new_width >= width * new_height
        if self.mode == "center" and is_tall:
            new_height = int(new_width * height / width)
        elif self.mode == "center":
            new_width = int(new_height * width / height)
        elif self.mode == "border":
            shrink = max(height / new_height, width / new_width)
            new_height, new_width = max(1, round(height / shrink)), max(1, round(width / shrink))
        return new_height, new_width, _margin(new_height, self.size[0]), _margin(new_width, self.size[1])

    def pixels(self, data: bytes) -> np.ndarray | Undecodable:
        """The model's view of an image, as height x width x RGB bytes."""
        if isinstance(data, Encoded) and len(data.views) > 1:
            return data.pixels_for(self)
        return self.of_image(decode(data, min_side=max(self.scaled)))

    def of_image(self, image: Image.Image | Undecodable) -> np.ndarray | Undecodable:
        if isinstance(image, Undecodable):
            return image
        height, width, top, left = self.geometry(image.height, image.width)
        crop = (left, top, left + self.size[1], top + self.size[0])
        resampling = Image.Resampling[self.interpolation.upper()]
        if self.mode == "border":
            canvas = Image.new("RGB", self.size[::-1], self.border_colour)
            canvas.paste(image.resize((width, height), resampling), (-left, -top))
            return np.asarray(canvas)
        # Scaling only the part that is kept saves time, and memory on a long thin image.
        x0, x1 = (edge * image.width / width for edge in crop[::2])
        y0, y1 = (edge * image.height / height for edge in crop[1::2])
        return np.asarray(image.resize(self.size[::-1], resampling, box=(x0, y0, x1, y1)))


class Encoded(bytes):
    """An image's bytes, with what spares work on them: its hash and file, and the `views` that models will take."""

    sha256: str
    path: str | None
    views: Sequence[Preprocessing]
    _lock: threading.Lock
    _ready: dict[Preprocessing, np.ndarray | Undecodable]

    def __new__(cls, data: bytes, sha256: str, path: str | None, views: Sequence[Preprocessing]) -> Self:
        self = super().__new__(cls, data)
        self.sha256, self.path, self.views, self._lock, self._ready = sha256, path, views, threading.Lock(), {}
        return self

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(memoryview(self)),)

    def pixels_for(self, wanted: Preprocessing) -> np.ndarray | Undecodable:
        """The first model to ask decodes for all."""
        with self._lock:
            if wanted not in self._ready:
                views = list(dict.fromkeys([wanted, *self.views]))
                images = decode_for_each(self, [max(view.scaled) for view in views])
                self._ready = {view: view.of_image(image) for view, image in zip(views, images, strict=True)}
            return self._ready[wanted]


def _margin(length: int, kept: int) -> int:
    return round((length - kept) / 2) if length >= kept else -((kept - length) // 2)
