"""The one image decoder: bytes to an upright RGB image on white."""

import io
import re
import warnings
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from phraselens_models.types import Undecodable

VERSION = 1  # part of every stored key: raise it when a change here can alter pixels or verdicts
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif")
MAX_PIXELS = 175_000_000
_TOO_MANY_PIXELS = f"more than the limit of {MAX_PIXELS:,} pixels"
_UNKNOWN_FORMAT = "not a JPEG, PNG, WebP, GIF, TIFF, BMP or AVIF image"
_DAMAGED = "damaged image: "
_LARGE_METADATA = re.compile("Decompressed data too large|Too much memory used in text chunks", re.IGNORECASE)
_PNG_METADATA = (b"iCCP", b"iTXt", b"tEXt", b"zTXt")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # broken EXIF


def decode(data: bytes, min_side: int | None = None) -> Image.Image | Undecodable:
    """Decode all of an image. A JPEG may come out reduced, but with no side under `min_side`."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            return Undecodable(_TOO_MANY_PIXELS)
        if min_side:
            image.draft(None, (min_side, min_side))
        image.load()
        turn = upright_turn(image)
        rgb = _as_rgb(image)
        return rgb if turn is None else rgb.transpose(turn)
    except Image.DecompressionBombError:
        return Undecodable(_TOO_MANY_PIXELS)
    except Image.UnidentifiedImageError:
        return Undecodable(_UNKNOWN_FORMAT)
    except MemoryError:
        raise  # says nothing about the file, so it must not be stored as a verdict
    except Exception as error:  # Pillow's plugins raise nearly every type on damaged files
        if _LARGE_METADATA.search(str(error)) and len(bare := _without_metadata(data)) < len(data):
            return decode(bare, min_side)
        return Undecodable(f"{_DAMAGED}{error}")


def decode_for_each(data: bytes, min_sides: Sequence[int]) -> list[Image.Image | Undecodable]:
    """What `decode` gives for each of these, decoding once unless they reduce a JPEG differently."""
    sizes = [_reduced_size(data, side) for side in min_sides]
    decoded = {size: decode(data, side) for size, side in dict(zip(sizes, min_sides, strict=True)).items()}
    return [decoded[size] for size in sizes]


def _reduced_size(data: bytes, min_side: int) -> tuple[int, int] | None:
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        image.draft(None, (min_side, min_side))
    except Exception:  # no other format is reduced, and `decode` gives the reason for a damaged file
        return None
    return image.size


def is_own_verdict(verdict: Undecodable) -> bool:
    """Whether this decoder would say so."""
    is_ours = verdict.reason.startswith((_TOO_MANY_PIXELS, _UNKNOWN_FORMAT, _DAMAGED))
    return is_ours and not _LARGE_METADATA.search(verdict.reason)


def _without_metadata(png: bytes) -> bytes:
    """Pillow's limits on these chunks are process-wide, and no pixel depends on them."""
    kept, start = [png[:8]], 8
    while start < len(png):
        stop = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] not in _PNG_METADATA:
            kept.append(png[start:stop])
        start = stop
    return b"".join(kept)


def upright_turn(image: Image.Image) -> Image.Transpose | None:
    """The turn that the EXIF data asks for. Broken EXIF data does not spoil good pixels."""
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips deep samples to white
        samples = np.asarray(image, dtype=np.float32)
        white = 65535 if image.mode != "F" else max(1.0, float(samples.max()))
        image = Image.fromarray((samples * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
