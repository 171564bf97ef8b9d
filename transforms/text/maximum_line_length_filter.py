from typing import Any, ClassVar

import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.columns import text_buffers
from transforms.shared.operators import TextFilter


class MaximumLineLengthFilter(TextFilter):
    """Keeps documents by the characters in their longest line, `max_line_length`."""

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    min_len: float = 10
    """The least length to keep."""
    max_len: float | None = None
    """The greatest length to keep."""

    def limits(self) -> Threshold:
        return Threshold("max_line_length", self.min_len, self.max_len)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.scanning import measure_lines

        _, longest, _ = measure_lines(*text_buffers(texts))
        return longest
