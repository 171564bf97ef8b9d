"""Cuts a stream of rows into stretches that do not depend on how the rows came in batches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Windows:
    """Each ends with the row at which the sum of the `sizes` reaches `size`."""

    def __init__(self, size: int, sizes: Callable[[pa.Table], NDArray[Any]]) -> None:
        self._size, self._sizes = size, sizes
        self._waiting: list[pa.Table] = []
        self._held = 0

    def add(self, rows: pa.Table) -> Iterator[pa.Table]:
        ends = self._held + self._sizes(rows).cumsum()
        while (taken := int(np.searchsorted(ends, self._size)) + 1) <= len(rows):
            self._waiting.append(rows[:taken])
            rows, ends = rows[taken:], ends[taken:] - ends[taken - 1]
            yield from self.finish()
        if len(rows):
            self._waiting.append(rows)
            self._held = int(ends[-1])

    def finish(self) -> Iterator[pa.Table]:
        waiting, self._waiting, self._held = self._waiting, [], 0
        if waiting:
            yield pa.concat_tables(waiting).combine_chunks()
