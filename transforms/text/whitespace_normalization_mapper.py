from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.characters import whitespace
from transforms.shared.operators import TextMapper

if TYPE_CHECKING:
    from transforms.shared.scanning import Substitution

SPACES = [0x09, 0x84, 0xA0, *range(0x2000, 0x200C), 0x202F, 0x205F, 0x3000, 0xFFFC]


class WhitespaceNormalizationMapper(TextMapper):
    """Trims the text, then turns each tab and unusual space into a plain space. Joiners stay."""

    version = 2

    @cached_property
    def _substitution(self) -> "Substitution":
        from transforms.shared.scanning import Substitution

        return Substitution(dict.fromkeys(map(chr, SPACES), " "))

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return self._substitution(pc.utf8_trim(batch[self.text_column], whitespace()))
