from collections import Counter
from typing import Self

import pyarrow as pa
from pydantic import model_validator

from transforms.base import BatchTransform, Context, Verdict
from transforms.columns import LINEAGE
from transforms.composing import SPECIAL_TOKENS
from transforms.errors import UsageError
from transforms.merging import MEMBERS
from transforms.splits import is_split, split_column

_OURS = (*LINEAGE, MEMBERS, SPECIAL_TOKENS)


class Select(BatchTransform):
    """Keeps, drops and renames columns. Those that identify a document always stay."""

    keep: list[str] | None = None
    """The columns that stay, in this order. Those that are renamed stay too, and that of `split`."""
    drop: list[str] = []
    """The columns that go."""
    rename: dict[str, str] = {}
    """New names, by the old ones."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.keep is not None and self.drop:
            raise ValueError("give `keep` or `drop`, not both")
        for name in {*self.drop, *self.rename, *self.rename.values()}.intersection(_OURS):
            raise ValueError(f"the column '{name}' identifies documents, and cannot be dropped or renamed")
        for name in self.rename.keys() & self.drop:
            raise ValueError(f"the column '{name}' is both dropped and renamed")
        return self

    def needs(self) -> list[str]:
        return [*(self.keep or ()), *self.drop, *self.rename]

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        self.check_columns(schema)
        if split_column(schema) in self.rename:
            raise UsageError("later steps look for the column of `split` under its name. Keep or drop it.")
        always = [column.name for column in schema if column.name in _OURS or is_split(column)]
        names = schema.names if self.keep is None else dict.fromkeys([*self.keep, *self.rename, *always])
        columns = [schema.field(n).with_name(self.rename.get(n, n)) for n in names if n not in self.drop]
        for name, uses in Counter(column.name for column in columns).items():
            if uses > 1:
                raise UsageError(f"two columns would be called '{name}'. Drop or rename the other too.")
        return pa.schema(columns)

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        return Verdict(columns={new: batch[old] for old, new in self.rename.items()})
