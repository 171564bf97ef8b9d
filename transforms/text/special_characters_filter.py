from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.columns import ratio, text_buffers
from transforms.shared.characters import is_special
from transforms.shared.operators import TextFilter


class SpecialCharactersFilter(TextFilter):
    """Keeps documents by their share of whitespace, digits, punctuation and emoji, `special_char_ratio`."""

    version = 2

    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.25
    """The greatest ratio to keep."""

    def limits(self) -> Threshold:
        return Threshold("special_char_ratio", self.min_ratio, self.max_ratio)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.scanning import count_class

        return ratio(*count_class(*text_buffers(texts), is_special()))
