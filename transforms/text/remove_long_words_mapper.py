from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from transforms.base import Context
from transforms.columns import Values, text_buffers
from transforms.shared.characters import UNICODE
from transforms.shared.operators import UNLIMITED, TextMapper


class RemoveLongWordsMapper(TextMapper):
    """Removes the words that are too long or too short. Paragraphs and indentation stay.

    The punctuation and digits at a word's ends do not make it too long. Scripts without spaces stay.
    """

    min_len: int = Field(1, ge=0, le=UNLIMITED)
    """The fewest characters of a word that stays."""
    max_len: int | None = Field(None, gt=0, le=UNLIMITED)
    """The most characters of a word that stays."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_len > (self.max_len or UNLIMITED):
            raise ValueError("`min_len` is above `max_len`, so no word would stay")
        return self

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        from transforms.text._cutting import kinds, unwanted_words, without

        texts, limits = batch[self.text_column], (self.min_len, self.max_len or UNLIMITED)
        no_hits = np.empty((0, 2), np.int64)
        return without(texts, unwanted_words(*text_buffers(texts), kinds(), *limits, no_hits))
