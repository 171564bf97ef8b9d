from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.columns import ratio, text_buffers
from transforms.shared.operators import TextFilter


class AverageLineLengthFilter(TextFilter):
    """Keeps documents by their characters for each line, line breaks included: `avg_line_length`."""

    min_len: float = 10
    """The least average to keep."""
    max_len: float | None = None
    """The greatest average to keep."""

    def limits(self) -> Threshold:
        return Threshold("avg_line_length", self.min_len, self.max_len)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.scanning import measure_lines

        lines, _, lengths = measure_lines(*text_buffers(texts))
        return ratio(lengths, lines)
