from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context
from transforms.columns import Values, text_buffers
from transforms.frames import pl
from transforms.shared.characters import UNICODE, every_character, lower_case
from transforms.shared.operators import TextMapper


class RemoveRepeatSentencesMapper(TextMapper):
    """Removes each sentence that its own document has had before.

    A sentence ends at a line's end, at `。`, or at `.`, `!` or `?` before a space. The full stop of an
    initial, of a list's number or of an abbreviation such as `Dr.` ends none. White space is not compared.
    """

    lowercase: bool = False
    """Compare sentences in lower case."""
    ignore_special_character: bool = True
    """Compare only letters and numbers, of any script."""
    min_repeat_sentence_length: int = 2
    """A sentence with fewer characters to compare always stays."""

    @cached_property
    def _points(self) -> NDArray[np.uint32]:
        return lower_case() if self.lowercase else every_character().view(np.uint32)

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        from transforms.text._cutting import kinds, sentences, without

        texts = batch[self.text_column]
        found = sentences(*text_buffers(texts), kinds(), self._points, not self.ignore_special_character)
        found = found[found[:, 4] >= max(1, self.min_repeat_sentence_length)]
        is_first = pl.DataFrame({"row": found[:, 2], "hash": found[:, 3]}).to_struct().is_first_distinct()
        return without(texts, found[~is_first.to_numpy(), :2])
