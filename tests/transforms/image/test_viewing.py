"""Pictures are judged as a viewer shows them."""

import io
import struct
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.transform_kit import LocalContext
from transforms.shared.pictures import Picture

GREYS = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
SHAPE = GREYS > 100


def picture(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return Picture(None, file.getvalue(), "input", LocalContext())


def shown(image, kind="PNG", **options):
    pixels = picture(image, kind, **options).pixels()
    assert pixels.mode == "RGB"
    return np.asarray(pixels.convert("L")).tolist()


def icon(ink, mode="RGBA"):
    """The transparent ground has the ink's colour, as drawing programs leave it."""
    image = Image.new(mode, (3, 2), ink)
    image.putalpha(Image.fromarray(SHAPE))
    return image


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [("RGBA", "PNG", {}), ("LA", "PNG", {}), ("RGBA", "TIFF", {}), ("RGBA", "WEBP", {"lossless": True})],
)
def test_an_icon_lies_on_a_ground_that_shows_it(mode, kind, options):
    assert shown(icon("black", mode), kind, **options) == np.where(SHAPE, 0, 255).tolist()
    assert shown(icon("white", mode), kind, **options) == np.where(SHAPE, 255, 0).tolist()


def test_half_transparent_ink_is_blended():
    assert shown(Image.new("RGBA", (1, 1), (0, 0, 0, 128))) == [[127]]


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_transparent_palette_entry(kind):
    image = Image.fromarray(SHAPE.astype(np.uint8))
    image.putpalette([0, 0, 0, 1, 1, 1])
    assert shown(image, kind, transparency=0) == np.where(SHAPE, 1, 255).tolist()


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_a_transparent_grey(dtype, scale):
    image = Image.fromarray(GREYS.astype(dtype) * scale)
    assert shown(image, transparency=51 * scale) == [[0, 255, 102], [153, 204, 255]]


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [
        ("<u2", 65535, "PNG"),
        ("<u2", 65535, "PPM"),
        (">u2", 65535, "TIFF"),
        ("<i4", 255, "TIFF"),
        ("<f4", 1, "TIFF"),
        ("<f4", 255, "TIFF"),
    ],
)
def test_deep_greys_equal_their_8_bit_copy(dtype, white, kind):
    middle = GREYS.clip(51, 204)
    assert shown(Image.fromarray((middle * float(white) / 255).astype(dtype)), kind) == middle.tolist()


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("<u2", 0, 4095), ("<u2", 30_000, 30_100), ("<i4", -1000, 3000), ("<i4", 0, 10**9), ("<f4", 0, 1e-4)],
)
def test_measurements_that_would_look_blank_are_stretched(dtype, low, high):
    values = (low + GREYS * float(high - low) / 255).astype(dtype)
    assert shown(Image.fromarray(values), "TIFF") == GREYS.tolist()


def test_floats_that_are_flat_or_not_finite():
    assert shown(Image.fromarray(np.array([[np.nan, np.inf, -np.inf, 0.2]], "f4")), "TIFF") == [
        [0, 255, 0, 51]
    ]
    assert shown(Image.fromarray(np.array([[np.nan]], "f4")), "TIFF") == [[0]]


def press_profile():
    """An ICC profile of a press whose inks are all grey: one has a lightness of 50, and two make black."""
    grid = [(max(0, 255 - 127 * sum(inks)), 128, 128) for inks in product([0, 1], repeat=4)]
    matrix = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    table = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + matrix
    table += bytes(range(256)) * 4 + np.array(grid, np.uint8).tobytes() + bytes(range(256)) * 3
    header = struct.pack(">I4xI12s12x4s", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp").ljust(
        128, b"\0"
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("profile", "colour"),
    [(press_profile(), (119, 119, 119)), (None, (0, 255, 255)), (b"cut", (0, 255, 255))],
    ids=["profile", "none", "damaged"],
)
def test_cmyk_follows_its_profile(kind, profile, colour):
    cyan = picture(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), kind, icc_profile=profile)
    assert cyan.pixels().getpixel((0, 0)) == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_every_orientation(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO(picture(Image.fromarray(GREYS), exif=exif).content))
    )
    deep = Image.fromarray(GREYS.astype(np.uint16) * 257)
    assert shown(deep, kind, exif=exif) == np.asarray(upright).tolist()
    assert picture(deep, kind, exif=exif).shape() == upright.size


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "JPEG"])
def test_damaged_exif_is_no_damaged_picture(kind):
    found = picture(Image.fromarray(GREYS), kind, exif=b"Exif\0\0not a TIFF header")
    assert found.shape() == found.pixels().size == (3, 2)
