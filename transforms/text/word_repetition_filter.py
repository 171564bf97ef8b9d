from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Threshold
from transforms.columns import ratio
from transforms.text._language_models import WordFilter


class WordRepetitionFilter(WordFilter):
    """Keeps documents by the share of their runs of words that occur more than once, `word_rep_ratio`."""

    rep_len: int = Field(10, gt=0, lt=1 << 31)
    """The words in a run."""
    min_ratio: float = 0
    """The least ratio to keep."""
    max_ratio: float | None = 0.5
    """The greatest ratio to keep."""

    def limits(self) -> Threshold:
        return Threshold("word_rep_ratio", self.min_ratio, self.max_ratio)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.text._repetition import count_repetition
        from transforms.text._words import word_hashes

        counts = count_repetition(word_hashes(self.separated(texts), self.separators), self.rep_len)
        return ratio(counts.repeated, counts.windows)
