"""How a table holds images: paths, bytes, Base64 and the Hub's {bytes, path}, or lists of them."""

import re
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from transforms.base import Context
from transforms.columns import is_text
from transforms.shared.pictures import Picture, is_picture

HOLDS_IMAGES = {b"dpk_holds": b"images"}
"""Metadata that an image operator leaves on its column, by which an export knows that it may hold paths."""

LONGEST_PATH = 4096
_DATA_URL = re.compile(r"data:[^,]*,", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]{32,}={0,2}\s*")


def can_hold_images(column_type: pa.DataType) -> bool:
    item = getattr(column_type, "value_type", column_type)
    if not pa.types.is_struct(item):
        return _is_text_or_bytes(item)
    parts = [part.type for part in item if part.name in ("bytes", "path")]
    return bool(parts) and all(map(_is_text_or_bytes, parts))


def _is_text_or_bytes(kind: pa.DataType) -> bool:
    return is_text(kind) or kind in (pa.binary(), pa.large_binary(), pa.null())


def pictures_of(named: Any, embedded: Any, source: str, context: Context) -> list[Picture]:
    """From a row's cells in the image column and in the bytes column."""
    first = map(path_and_content, _listed(named))
    second = [
        path_and_content(each if isinstance(each, dict) else {"bytes": each}) for each in _listed(embedded)
    ]
    if not (second and any(map(any, second))):
        return [Picture(path, content, source, context) for path, content in first]
    pairs = zip_longest(first, second, fillvalue=(None, None))
    return [Picture(one[0] or other[0], other[1] or one[1], source, context) for one, other in pairs]


def path_and_content(entry: Any) -> tuple[str | None, bytes | str | None]:
    """Where there is content, the path is only a name."""
    if isinstance(entry, dict):
        path, content = path_and_content(entry.get("path"))
        return path, entry.get("bytes") or content
    if isinstance(entry, str) and not _is_encoded(entry):
        return entry, None
    return None, entry or None


def _listed(cell: Any) -> list[Any]:
    if isinstance(cell, list):
        return cell
    return [cell] if (cell.get("bytes") or cell.get("path") if isinstance(cell, dict) else cell) else []


def _is_encoded(text: str) -> bool:
    if _DATA_URL.match(text):
        return True
    if "." in text or not _BASE64.fullmatch(text):
        return False
    # A file that is named after its digest looks like Base64, but decodes to no picture.
    return len(text) > LONGEST_PATH or is_picture(text)
