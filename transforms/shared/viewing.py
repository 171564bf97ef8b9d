"""Turns a decoded image into the upright 8-bit RGB picture that a viewer shows."""

import io
import struct
from contextlib import suppress

import numpy as np
from PIL import Image

EXIF_ORIENTATION = 0x0112
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
# The values that may stand for white, where the mode does not settle it.
WHITES = {"I": (255, 65535), "F": (1, 255, 65535)}
# A picture within this share of the way from black to white looks blank, and so like any other blank one.
FAINT = 1 / 8


def as_shown(image: Image.Image) -> Image.Image:
    image.load()
    turn = UPRIGHT.get(orientation(image))
    if image.mode.startswith(("I", "F")):
        image = _in_8_bits(image)
    elif image.mode == "CMYK":
        image = _as_printed(image)
    if image.has_transparency_data:
        image = _on_a_ground(image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    return image if turn is None else image.transpose(turn)


def orientation(image: Image.Image) -> int:
    """As in a viewer, damaged EXIF data is passed over."""
    try:
        found = image.getexif().get(EXIF_ORIENTATION)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return found if isinstance(found, int) else 1


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would cut off everything above 255. Measurements that fit no usual scale are stretched."""
    values = np.asarray(image, np.float32)
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    black, white = 0.0, float(next((each for each in WHITES.get(image.mode, ()) if high <= each), 65535))
    if low < high and (low < 0 or high > white or high - low < FAINT * white):
        black, white = low, high
    levels = np.nan_to_num((values - black) * (255 / (white - black))).clip(0, 255)
    grey = Image.fromarray(levels.round().astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != clear))
    return grey


def _as_printed(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    if profile := image.info.get("icc_profile"):
        # As in a viewer, a damaged profile is passed over.
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    return image


def _on_a_ground(image: Image.Image) -> Image.Image:
    """White, or black for a picture that white would hide, such as an icon for a dark page."""

    def on(colour: str) -> Image.Image:
        ground = Image.new("RGB", image.size, colour)
        ground.paste(image, mask=image)
        return ground

    on_white = on("white")
    if np.asarray(on_white).min() < 255 * (1 - FAINT):
        return on_white
    on_black = on("black")
    return on_black if np.asarray(on_black).max() > 255 * FAINT else on_white
