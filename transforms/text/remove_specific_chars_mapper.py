from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper

if TYPE_CHECKING:
    from transforms.shared.scanning import Substitution


class RemoveSpecificCharsMapper(TextMapper):
    """Removes certain characters wherever they stand."""

    chars_to_remove: str | list[str] = "◆●■►▼▲▴∆▻▷❖♡□"
    """The characters, in one string or in several."""

    @cached_property
    def _substitution(self) -> "Substitution":
        from transforms.shared.scanning import Substitution

        return Substitution(dict.fromkeys("".join(self.chars_to_remove), ""))

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return self._substitution(batch[self.text_column])
