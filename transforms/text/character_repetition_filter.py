from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Threshold
from transforms.columns import ratio
from transforms.shared.operators import TextFilter


class CharacterRepetitionFilter(TextFilter):
    """Keeps documents by the share that their commonest runs of characters have, `char_rep_ratio`.

    Of all overlapping runs, those count that are repeated and among the k commonest, where k is the
    square root of the number of distinct runs.
    """

    rep_len: int = Field(10, gt=0, lt=1 << 31)
    """The characters in a run."""
    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.5
    """The greatest ratio to keep."""

    def limits(self) -> Threshold:
        return Threshold("char_rep_ratio", self.min_ratio, self.max_ratio)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.scanning import code_points, slices
        from transforms.text._repetition import count_repetition

        counts = count_repetition((code_points(*part) for part in slices(texts)), self.rep_len)
        return ratio(counts.commonest, counts.windows)
