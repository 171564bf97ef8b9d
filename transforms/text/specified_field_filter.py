from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa
from pydantic import Field

from transforms.base import Context, Filter, Verdict
from transforms.columns import is_list, is_number, is_text
from transforms.errors import UsageError
from transforms.shared.operators import ALIASES
from transforms.text._fields import field_values


class SpecifiedFieldFilter(Filter):
    """Keeps the documents whose field has one of some values. The others go as `other_value`.

    Of a field that is a list, every entry must be one of them.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    field_key: str
    """A column, or a field within one, such as `meta.source`."""
    target_value: list[str | bool | int | float | None] = Field(min_length=1)
    """The values to keep."""
    reversed_range: bool = False
    """Keep the other documents instead."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        found = field_values(schema.empty_table(), self.field_key).type
        each = found.value_type if is_list(found) else found
        for value in (value for value in self.target_value if value is not None and each != pa.null()):
            if not (is_text(each) if isinstance(value, str) else is_number(each) or each == pa.bool_()):
                hint = " Put it in quotes." if is_text(each) else ""
                raise UsageError(f"'{self.field_key}' holds {found}, so it is never {value!r}.{hint}")

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        wanted = set(self.target_value)
        values = field_values(batch, self.field_key).to_pylist()
        is_listed = (wanted.issuperset(each if isinstance(each, list) else [each]) for each in values)
        return Verdict(
            remove=[listed == self.reversed_range for listed in is_listed],
            reason="other_value",
            detail=f"{self.field_key} is {'' if self.reversed_range else 'not '}among `target_value`",
        )
