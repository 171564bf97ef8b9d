"""Rewrites relative paths, which lead from a row's input, to lead from the folder of an export."""

import os
import posixpath
from collections import Counter
from collections.abc import Collection
from typing import Any

import pyarrow as pa

from transforms.base import Context
from transforms.columns import SOURCE
from transforms.shared.picture_columns import HOLDS_IMAGES, can_hold_images, path_and_content
from transforms.shared.pictures import BadImage, Picture

USUAL_COLUMNS = ["images", "audios", "videos"]
# An input's column holds mere names, if this many of them in a row are no files.
MOST_MISSES = 100


class Relocator:
    """Takes rows in corpus order. It changes the named columns, and those that an image operator read."""

    def __init__(self, columns: Collection[str], schema: pa.Schema, folder: str, context: Context) -> None:
        read = [each.name for each in schema if HOLDS_IMAGES.items() <= (each.metadata or {}).items()]
        self._columns, self._folder, self._context = {*columns, *read}, folder, context
        self._ways: dict[tuple[str, str], str] = {}
        self._misses: Counter[tuple[str, str]] = Counter()

    def __call__(self, rows: pa.Table) -> pa.Table:
        for at, column in enumerate(rows.schema):
            if column.name in self._columns and can_hold_images(column.type):
                cells = zip(rows[at].to_pylist(), rows[SOURCE].to_pylist(), strict=True)
                moved = [self._moved(cell, (column.name, source)) for cell, source in cells]
                rows = rows.set_column(at, column, pa.array(moved, column.type))
        return rows

    def _moved(self, cell: Any, place: tuple[str, str]) -> Any:
        if isinstance(cell, list):
            return [self._moved(entry, place) for entry in cell]
        path, content = path_and_content(cell)
        if content or not path or path.startswith("/") or "://" in path:
            return cell
        if (way := self._way(path, place)) == ".":
            return cell
        root, separator, below = way.rpartition("://")
        path = root + separator + posixpath.normpath(f"{below}/{path}")
        return cell | {"path": path} if isinstance(cell, dict) else path

    def _way(self, path: str, place: tuple[str, str]) -> str:
        """From the export to the input's folder, once a path there has led to a file. Until then, `.`."""
        if place not in self._ways and self._misses[place] < MOST_MISSES:
            _, source = place
            try:
                Picture(path, None, source, self._context).file_size()
            except BadImage:
                self._misses[place] += 1
            else:
                inputs = posixpath.dirname(self._context.locate(posixpath.basename(source), source))
                self._ways[place] = _way_between(self._folder, inputs)
        return self._ways.get(place, ".")


def _way_between(start: str, end: str) -> str:
    """Relative where both are on a disk, which tells least about the machine."""
    if "://" in start or "://" in end:
        return "." if start == end else end
    way = os.path.relpath(end, start)
    # Programs disagree on where `..` leads from a linked folder.
    return way if os.path.realpath(f"{start}/{way}") == os.path.realpath(end) else end
