from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from transforms.base import Annotator, Context
from transforms.columns import CHUNK, Values
from transforms.shared import draws
from transforms.splits import MARK, SPLIT, SPLITS, TEST, TRAIN, VALIDATION, splits_of


class Split(Annotator):
    """Adds the column `split`: `train`, `validation` or `test`. `shuffle` and `publish` write each apart.

    A fixed hash of the text, or of a group such as the repository, decides. So equal texts and relatives
    stay together, and new data moves no document. The chunks of one document stay together too.
    A document that an earlier step has held out stays so.
    """

    validation: float = Field(0, ge=0, lt=1)
    """The share of the documents, or of the groups, that is held out for validation."""
    test: float = Field(0, ge=0, lt=1)
    """The share that is held out for tests. Raising one share takes only from `train`."""
    by: str | None = None
    """A column whose value names each document's group. A document with a null goes by its text."""
    seed: int = 0
    """Another seed gives another split."""

    @model_validator(mode="after")
    def _leaves_some_of_each(self) -> Self:
        if not 0 < self.validation + self.test < 1:
            raise ValueError("`validation` and `test` must add up to more than 0 and less than 1")
        return self

    def needs(self) -> list[str]:
        return [self.by or self.text_column]

    def carries(self) -> list[str]:
        return [self.by] if self.by else []

    def reads_as_text(self, data_type: pa.DataType) -> bool:
        return True

    def adds(self) -> Mapping[str, pa.DataType]:
        return {SPLIT: pa.string()}

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        columns = super().output_schema(schema)
        return pa.schema(column.with_metadata(MARK) if column.name == SPLIT else column for column in columns)

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        if self.by and not batch[self.by].null_count:
            drawn = draws.by_value(batch[self.by], SPLIT, self.seed)
        elif self.by:
            drawn = draws.by_group(batch, self.by, self._by_document(batch), SPLIT, self.seed)
        else:
            drawn = self._by_document(batch)
        shares = draws.fractions(drawn)
        # From the two ends, so that neither held-out set moves when the other grows.
        held_out = [shares < self.validation, shares >= 1 - self.test]
        sides = np.select(held_out, [SPLITS.index(VALIDATION), SPLITS.index(TEST)], SPLITS.index(TRAIN))
        earlier = np.asarray(pc.index_in(splits_of(batch), pa.array(SPLITS)))
        sides = np.where(earlier == SPLITS.index(TRAIN), sides, earlier)
        for name, count in zip(SPLITS, np.bincount(sides, minlength=len(SPLITS)), strict=True):
            context.count(f"documents_{name}", count)
        return {SPLIT: pa.array(SPLITS).take(sides)}

    def _by_document(self, batch: pa.Table) -> draws.Draws:
        if CHUNK in batch.schema.names:
            return draws.by_identity(batch.drop_columns(CHUNK), SPLIT, self.seed)
        if self.text_column not in batch.schema.names:
            return draws.by_identity(batch, SPLIT, self.seed)
        return draws.by_value(batch[self.text_column], SPLIT, self.seed)

    def remarks(self, stats: Mapping[str, Any]) -> list[str]:
        asked = {TRAIN: 1.0, VALIDATION: self.validation, TEST: self.test}
        counts = {name: stats.get(f"documents_{name}", 0) for name in SPLITS}
        counts = {name: count for name, count in counts.items() if count or asked[name]}
        found = [", ".join(f"{count:,} {name}" for name, count in counts.items())]
        units = f"documents, or values of '{self.by}'," if self.by else "documents"
        return found + [
            f"{name} is empty: there are too few {units} for its share."
            for name in counts
            if not counts[name]
        ]
