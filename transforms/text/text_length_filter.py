from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.shared.operators import TextFilter


class TextLengthFilter(TextFilter):
    """Keeps documents by their number of characters, `text_len`."""

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    min_len: float = 10
    """The least length to keep."""
    max_len: float | None = None
    """The greatest length to keep."""

    def limits(self) -> Threshold:
        return Threshold("text_len", self.min_len, self.max_len)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        return np.asarray(pc.utf8_length(texts).fill_null(0), np.int64)
