"""What the image operators share: finding a row's images, and judging a list of values."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from transforms.base import Context, Transform, Verdict
from transforms.columns import IDENTITY, SOURCE
from transforms.errors import UsageError, did_you_mean
from transforms.shared.operators import ALIASES, RangeFilter
from transforms.shared.picture_columns import HOLDS_IMAGES, can_hold_images, pictures_of
from transforms.shared.pictures import BadImage, Picture

Measured: TypeAlias = Sequence[tuple[float, ...]] | BadImage
"""For one row: an entry for each image or caption, which has a number for each of the filter's ranges."""


class ImageOperator(Transform):
    version: ClassVar[int] = 2
    aliases: ClassVar[Mapping[str, str]] = {
        **ALIASES,
        "image_key": "image_column",
        "image_bytes_key": "image_bytes_column",
    }

    image_column: str = "images"
    """The column with each row's image or list of images: paths relative to its input file, bytes, Base64,
    data URLs or the Hub's `{bytes, path}`. Rows without images pass."""
    image_bytes_column: str = "image_bytes"
    """A column with the images themselves, as bytes or Base64, which are then used in place of the files."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        columns = [column for column in schema if column.name in (self.image_column, self.image_bytes_column)]
        if not columns:
            own = [name for name in schema.names if name not in IDENTITY.names]
            hint = did_you_mean(self.image_column, own, "columns")
            raise UsageError(
                f"there is no image column '{self.image_column}'. {hint} "
                "Name it with the option `image_column`, or in a Data-Juicer recipe with `image_key`."
            )
        for column in columns:
            if not can_hold_images(column.type):
                raise UsageError(
                    f"the column '{column.name}' holds {column.type}, not image paths, bytes, Base64, "
                    "{bytes, path} or lists of them."
                )

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema(
            each.with_metadata((each.metadata or {}) | HOLDS_IMAGES)
            if each.name == self.image_column
            else each
            for each in super().output_schema(schema)
        )

    def pictures(self, batch: pa.Table, context: Context) -> Iterator[list[Picture]]:
        named, embedded = _cells(batch, self.image_column), _cells(batch, self.image_bytes_column)
        for row in zip(named, embedded, batch[SOURCE].to_pylist(), strict=True):
            yield pictures_of(*row, context)

    def announce_rows_without_images(self, rows: int, context: Context) -> None:
        if rows:
            context.count("without_images", rows)
            context.note(f"Rows with no image in '{self.image_column}' pass unjudged.")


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
        self.announce_rows_without_images(rows.count([]), context)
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
