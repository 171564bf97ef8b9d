"""What the image operators share: finding a row's images, and judging a list of values."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from transforms.base import Context, Transform, Verdict
from transforms.columns import SOURCE, is_text
from transforms.errors import UsageError
from transforms.image._pictures import BadImage, Picture, pictures_of
from transforms.text._operator import ALIASES, RangeFilter

Measured: TypeAlias = Sequence[tuple[float, ...]] | BadImage
"""For one row: an entry for each image or caption, which has a number for each of the filter's ranges."""


class ImageOperator(Transform):
    aliases: ClassVar[Mapping[str, str]] = {
        **ALIASES,
        "image_key": "image_column",
        "image_bytes_key": "image_bytes_column",
    }

    image_column: str = "images"
    """The column with each row's image paths, relative to its input file. Rows without images pass."""
    image_bytes_column: str = "image_bytes"
    """A column with the images themselves, which are then used in place of the files."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        for name, fits, noun in (
            (self.image_column, is_text, "paths"),
            (self.image_bytes_column, _is_bytes, "bytes"),
        ):
            if name in schema.names:
                found = schema.field(name).type
                item = getattr(found, "value_type", found)
                # A JSON column that is null throughout is stored as text.
                if not (fits(item) or is_text(item) or pa.types.is_null(item)):
                    raise UsageError(f"the column '{name}' holds {found}, not image {noun} or lists of them.")

    def pictures(self, batch: pa.Table, context: Context) -> Iterator[list[Picture]]:
        paths, contents = _cells(batch, self.image_column), _cells(batch, self.image_bytes_column)
        for row in zip(paths, contents, batch[SOURCE].to_pylist(), strict=True):
            yield pictures_of(*row, context)


def _is_bytes(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_binary(data_type) or pa.types.is_large_binary(data_type))


def _cells(batch: pa.Table, column: str) -> list[Any]:
    return list(batch[column].to_pylist()) if column in batch.schema.names else [None] * len(batch)


class ImageFilter(ImageOperator, RangeFilter):
    """A range filter whose statistics are lists. An empty list keeps the row."""

    statistic_type: ClassVar[pa.DataType] = pa.float64()

    any_or_all: Literal["any", "all"] = "any"
    """Whether a row stays if any of its images passes, or only if all do."""

    @abstractmethod
    def measure_rows(self, batch: pa.Table, context: Context) -> list[Measured]: ...

    def adds(self) -> Mapping[str, pa.DataType]:
        return {limits.measure: pa.list_(self.statistic_type) for limits in self.ranges()}

    def verdict(self, batch: pa.Table, context: Context) -> Verdict:
        rows, ranges = self.measure_rows(batch, context), self.ranges()
        entries = [entry for row in rows if not isinstance(row, BadImage) for entry in row]
        values = np.array(entries, np.float64).reshape(-1, len(ranges))
        faults = np.stack([self.faults(values[:, at], limits) for at, limits in enumerate(ranges)], axis=1)
        explanations = [self.explanations(limits) for limits in ranges]
        passes = [not any(entry) for entry in faults.tolist()]
        enough = any if self.any_or_all == "any" else all

        ledger: list[tuple[Any, ...]] = []
        end = 0
        for row in rows:
            if isinstance(row, BadImage):
                ledger.append((row.reason, row.detail, None, None))
                continue
            start, end = end, end + len(row)
            if not row or enough(passes[start:end]):
                ledger.append((None, None, None, None))
                continue
            entry = passes.index(False, start)
            at = int(np.flatnonzero(faults[entry])[0])
            ledger.append((*explanations[at][faults[entry, at]], ranges[at].measure, values[entry, at]))

        reason, detail, measure, value = zip(*ledger, strict=True)
        columns = {
            limits.measure: [
                None if isinstance(row, BadImage) else [entry[at] for entry in row] for row in rows
            ]
            for at, limits in enumerate(ranges)
        }
        return Verdict([word is not None for word in reason], reason, detail, measure, value, columns=columns)


class EachImageFilter(ImageFilter):
    @abstractmethod
    def measure(self, picture: Picture) -> tuple[float, ...]: ...

    def measure_rows(self, batch: pa.Table, context: Context) -> list[Measured]:
        rows: list[Measured] = []
        for pictures in self.pictures(batch, context):
            try:
                rows.append([self.measure(picture) for picture in pictures])
            except BadImage as fault:
                rows.append(fault.with_traceback(None))
        return rows
