from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Context, Threshold, Verdict
from transforms.columns import is_number, is_text
from transforms.errors import UsageError
from transforms.frames import pl
from transforms.shared.operators import RangeFilter
from transforms.text._fields import STATS, field_values


class SpecifiedNumericFieldFilter(RangeFilter):
    """Keeps documents by a number in one of their fields. One that has none goes as `missing_value`."""

    field_key: str
    """A column, or a field within one, such as `meta.stars`. It may hold its numbers as text."""
    min_value: float | None = None
    """The least value to keep."""
    max_value: float | None = None
    """The greatest value to keep."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        found = field_values(schema.empty_table(), self.field_key).type
        if not (is_number(found) or is_text(found)):
            raise UsageError(f"'{self.field_key}' holds {found}, not numbers.")

    def ranges(self) -> list[Threshold]:
        return [Threshold(self.field_key.removeprefix(STATS), self.min_value, self.max_value)]

    def verdict(self, batch: pa.Table, context: Context) -> Verdict:
        found = pl.Series(field_values(batch, self.field_key))
        # Through its shortest spelling, a float of 32 bits such as 0.1 equals the limit 0.1.
        numbers = found.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
        verdict, is_missing = self.verdict_on(numbers, *self.ranges()), np.isnan(numbers)
        return replace(
            verdict,
            remove=is_missing | np.asarray(verdict.remove),
            reason=pc.if_else(is_missing, "missing_value", verdict.reason),
            detail=pc.if_else(is_missing, f"{self.field_key} is no number", verdict.detail),
            value=pa.array(numbers, mask=is_missing),
            columns={},
        )
