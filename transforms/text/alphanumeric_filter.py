from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import LocalPath, Threshold
from transforms.columns import ratio, text_buffers
from transforms.shared.characters import UNICODE, is_alphanumeric, is_letter, is_script_mark
from transforms.shared.operators import TextFilter
from transforms.shared.tokenizer import Tokenizer


class AlphanumericFilter(TextFilter):
    """Keeps documents by their share of letters and digits, `alnum_ratio`. Vowel signs are letters."""

    version = 2

    min_ratio: float = 0.25
    """The least ratio to keep."""
    max_ratio: float | None = None
    """The greatest ratio to keep."""
    tokenization: bool = False
    """Measure letters for each token instead, as `alpha_token_ratio`."""
    tokenizer: LocalPath = "EleutherAI/pythia-6.9b-deduped"
    """The tokenizer for `tokenization`: a Hub name, a folder or a tokenizer.json."""

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, add_special_tokens=False, parse_special_tokens=True)

    def state(self) -> Mapping[str, str]:
        return UNICODE | (self._tokenizer.state() if self.tokenization else {})

    def limits(self) -> Threshold:
        return Threshold(
            "alpha_token_ratio" if self.tokenization else "alnum_ratio", self.min_ratio, self.max_ratio
        )

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        from transforms.shared.scanning import count_class

        if self.tokenization:
            letters, _ = count_class(*text_buffers(texts), is_letter() | is_script_mark())
            return ratio(letters, self._tokenizer.count(texts))
        return ratio(*count_class(*text_buffers(texts), is_alphanumeric() | is_script_mark()))
