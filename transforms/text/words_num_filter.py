from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.text._language_models import WordFilter


class WordsNumFilter(WordFilter):
    """Keeps documents by their number of words, `num_words`. Numbers and lone marks are not words.

    In scripts without spaces, two Chinese characters or three other syllables count as a word.
    """

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    min_num: float = 10
    """The fewest words to keep."""
    max_num: float | None = None
    """The most words to keep."""

    def limits(self) -> Threshold:
        return Threshold("num_words", self.min_num, self.max_num)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.text._words import word_hashes

        parts = word_hashes(self.separated(texts), self.separators, lower=False)
        return np.concatenate([np.diff(bounds) for _, bounds in parts])
