"""A prompt's pictures: their bytes, and how many tokens a model's processor makes of them."""

import math
from dataclasses import dataclass
from typing import Any

from transforms.base import Context
from transforms.chat._values import Row, Unusable
from transforms.shared import pictures as stored
from transforms.shared.picture_columns import path_and_content


@dataclass(frozen=True)
class Picture:
    data: bytes
    path: str | None
    width: int
    height: int


def load_picture(given: Any, source: str, context: Context) -> Picture:
    """From bytes, Base64, a data URL, a path beside the input, or an object that holds one of these."""
    path, content = path_and_content(given.get("image") or given if isinstance(given, dict) else given)
    if not isinstance(content, bytes | str | None):
        raise Unusable("bad_images", "a picture is neither bytes nor a path")
    try:
        with stored.Picture(path, content, source, context).open() as file:
            data = file.read()
        return Picture(data, path, *stored.Picture(path, data, source, context).pixels().size)
    except stored.BadImage as error:
        raise Unusable("bad_images", error.detail) from None


def picture_tokens(picture: Picture, processor: Row) -> int | None:
    """For processors that cut a picture into patches as Qwen's do. None for any other."""
    if not (processor.get("patch_size") and processor.get("merge_size")):
        return None
    if max(picture.width, picture.height) > 200 * min(picture.width, picture.height):
        raise Unusable("bad_images", "a picture is over 200 times as long as wide, which verl refuses")
    side, size = processor["patch_size"] * processor["merge_size"], processor.get("size") or {}
    least = processor.get("min_pixels") or size.get("shortest_edge") or 4 * side**2
    most = processor.get("max_pixels") or size.get("longest_edge") or 1280 * side**2
    # verl scales a picture once itself, before the processor does.
    scaled = _scaled(picture.width, picture.height, side, 4 * side**2, 16384 * side**2)
    width, height = _scaled(*scaled, side, least, most)
    return int(width * height // side**2)


def _scaled(width: int, height: int, side: int, least: int, most: int) -> tuple[int, int]:
    """The nearest size in whole patches whose area lies within the bounds."""
    across, down = max(1, round(width / side)), max(1, round(height / side))
    if across * down * side**2 > most:
        shrink = math.sqrt(width * height / most)
        across, down = (max(1, math.floor(length / shrink / side)) for length in (width, height))
    elif across * down * side**2 < least:
        grow = math.sqrt(least / (width * height))
        across, down = (math.ceil(length * grow / side) for length in (width, height))
    return across * side, down * side
