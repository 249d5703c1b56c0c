import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from phraselens import Undecodable
from phraselens_models.images.decoding import FORMATS, decode, is_own_verdict
from phraselens_models.images.photos import crops
from phraselens_models.images.preprocessing import Preprocessing
from services import picture


def saved(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def colour(data):
    return np.asarray(decode(data)).mean(axis=(0, 1)).tolist()


@pytest.mark.parametrize("form", FORMATS)
def test_formats(form):
    assert colour(saved(Image.new("RGB", (32, 32), (200, 40, 40)), form)) == pytest.approx([200, 40, 40], abs=4)


@pytest.mark.parametrize(
    ("mode", "fill", "form", "options", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", {}, [255] * 3),
        ("LA", (0, 128), "PNG", {}, [127] * 3),
        ("P", 0, "GIF", {"transparency": 0}, [255] * 3),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, [255, 0, 0]),
        ("L", 100, "JPEG", {}, [100] * 3),
        ("I;16", 32768, "PNG", {}, [128] * 3),
        ("I;16B", 32768, "TIFF", {}, [128] * 3),
        ("F", 0.5, "TIFF", {}, [128] * 3),
    ],
)
def test_modes(mode, fill, form, options, expected):
    assert colour(saved(Image.new(mode, (32, 32), fill), form, **options)) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_exif_rotation(form):
    image, exif = Image.new("RGB", (64, 32), "white"), Image.Exif()
    image.paste("black", (0, 0, 32, 32))
    exif[0x0112] = 6
    upright = decode(saved(image, form, exif=exif))
    assert upright.size == (32, 64) and upright.getpixel((16, 8))[0] < 30


def test_broken_exif_does_not_spoil_the_pixels():
    assert decode(saved(Image.new("RGB", (8, 4)), "JPEG", exif=b"Exif\0\0garbage")).size == (8, 4)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(saved(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert "limit" in decode(bytes(data)).reason


@pytest.mark.parametrize("data", [b"", b"<html>", picture("red-0")[:900], b"%!PS-Adobe-3.0 EPSF-3.0"])
def test_bad_files(data):
    assert isinstance(decode(data), Undecodable)


@given(st.sampled_from(FORMATS), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damage_gives_an_image_or_a_reason(form, place, noise):
    data = saved(Image.new("RGB", (16, 16), "red"), form)
    outcome = decode(data[:place] + noise + data[place + len(noise) :])
    assert outcome.reason if isinstance(outcome, Undecodable) else outcome.mode == "RGB"


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("size", [(451, 300), (301, 450), (100, 90)])
def test_pixels_are_those_of_timms_transform(mode, size):
    from timm.data import create_transform

    config = {"input_size": (3, 224, 224), "crop_pct": 0.95, "crop_mode": mode, "mean": (0.5,) * 3, "std": (0.5,) * 3}
    photo = decode(next(crops("chelsea.png", 1))).resize(size)
    stock = create_transform(**config, interpolation="bicubic", normalize=False)(photo).permute(1, 2, 0).numpy()
    assert np.abs(Preprocessing.from_timm(config).pixels(saved(photo, "PNG")) - stock.astype(int)).max() <= 2


def test_large_metadata_does_not_spoil_a_png():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<li>layer</li>" * 120_000, zip=True)
    for options in ({"icc_profile": bytes(range(256)) * 9000}, {"pnginfo": notes}):
        assert colour(saved(Image.new("RGB", (8, 8), "red"), "PNG", **options)) == [255, 0, 0]
    assert not is_own_verdict(Undecodable("damaged image: Decompressed Data Too Large"))
