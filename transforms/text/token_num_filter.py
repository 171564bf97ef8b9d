from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import LocalPath, Threshold
from transforms.shared.operators import TextFilter
from transforms.shared.tokenizer import Tokenizer


class TokenNumFilter(TextFilter):
    """Keeps documents by their number of tokens, `num_token`."""

    statistic_type: ClassVar[pa.DataType] = pa.int64()

    hf_tokenizer: LocalPath = "EleutherAI/pythia-6.9b-deduped"
    """A Hub name, a folder or a tokenizer.json."""
    min_num: float = 10
    """The fewest tokens to keep."""
    max_num: float | None = None
    """The most tokens to keep."""

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.hf_tokenizer, add_special_tokens=False, parse_special_tokens=True)

    def state(self) -> Mapping[str, str]:
        return self._tokenizer.state()

    def limits(self) -> Threshold:
        return Threshold("num_token", self.min_num, self.max_num)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        return self._tokenizer.count(texts)
