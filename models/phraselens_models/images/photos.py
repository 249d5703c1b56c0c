"""Crops of the photographs inside scikit-image's wheel: images that need no download."""

import io
import random
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution

from PIL import Image

from phraselens_models.errors import ModelUsageError


def crops(filename: str, count: int, smallest: float = 0.8) -> Iterator[bytes]:
    """`count` seeded crops as JPEG files, each keeping at least `smallest` of the width and height."""
    try:
        path = distribution("scikit-image").locate_file(f"skimage/data/{filename}")
    except PackageNotFoundError:
        raise ModelUsageError(
            "The sample photos need scikit-image: pip install '.[sample]' in the phraselens folder."
        ) from None
    with Image.open(str(path)) as file:
        photo = file.convert("RGB")
    chance = random.Random(filename)
    for _ in range(count):
        width, height = (round(side * (smallest + (1 - smallest) * chance.random())) for side in photo.size)
        left, top = round((photo.width - width) * chance.random()), round((photo.height - height) * chance.random())
        buffer = io.BytesIO()
        photo.crop((left, top, left + width, top + height)).save(buffer, "JPEG", quality=90)
        yield buffer.getvalue()
