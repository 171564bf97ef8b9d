"""What each format's reader does, and the step from Python records to Arrow that most share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from transforms.columns import BATCH_BYTES, BATCH_ROWS, POSITION
from transforms.ingest._documents.files import estimated_bytes
from transforms.source import Extent, InputFile, Inspection, Part, Skipped

Record = tuple[int, dict[str, Any]]
"""A position and the fields there."""
Item = TypeVar("Item")


@dataclass(frozen=True)
class Reader(ABC):
    """One input file, with the source's options."""

    file: InputFile
    text_column: str
    encoding: str | None
    delimiter: str | None
    quoting: bool
    string_columns: frozenset[str]
    max_record_bytes: int

    def measure(self) -> Extent:
        return Extent(estimated_bytes(self.file))

    @abstractmethod
    def inspect(self, part: Part) -> Inspection: ...

    @abstractmethod
    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]: ...

    def too_large(self, position: int) -> Skipped:
        return Skipped(position, "too_large", f"over max_record_bytes ({self.max_record_bytes})")


def batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= BATCH_BYTES or len(batch) >= BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass
class Records:
    """Records as Python values, and the skips among them."""

    positions: list[int] = field(default_factory=list)
    values: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @classmethod
    def of(cls, items: Iterable[Record | Skipped]) -> "Records":
        records = cls()
        for item in items:
            if isinstance(item, Skipped):
                records.skipped.append(item)
            else:
                records.positions.append(item[0])
                records.values.append(item[1])
        return records

    def in_schema(self, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        yield from self.skipped
        if self.values:
            columns = [
                to_array([value.get(name) for value in self.values], data_type)
                for name, data_type in zip(schema.names, schema.types, strict=True)
            ]
            yield with_positions(columns, schema, self.positions)


def to_array(values: list[Any], data_type: pa.DataType) -> pa.Array:
    """In a string column, a value of another type becomes its JSON text."""
    if data_type == pa.string() and not set(map(type, values)) <= {str, type(None)}:
        values = [
            value if value is None or isinstance(value, str) else msgspec.json.encode(value)
            for value in values
        ]
    return pa.array(values, data_type)


def with_positions(columns: list[pa.Array], schema: pa.Schema, positions: Any) -> pa.Table:
    return pa.table(
        [*columns, pa.array(positions, pa.int64())], schema=schema.append(pa.field(POSITION, pa.int64()))
    )
