"""What each format's reader does, and the step from Python records to Arrow that most share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pyarrow as pa

from transforms.columns import BATCH_BYTES, BATCH_ROWS, POSITION
from transforms.ingest._documents.files import estimated_bytes
from transforms.source import Extent, InputFile, Inspection, Part, Skipped

Record = tuple[int, int, dict[str, Any]]
"""A position, a size in bytes and the fields."""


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

    def too_large(self, position: int, size: int | None = None) -> Skipped:
        return Skipped(position, "too_large", f"over max_record_bytes ({self.max_record_bytes})", bytes=size)


@dataclass
class Batch:
    positions: list[int] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def batches(items: Iterable[Record | Skipped]) -> Iterator[Batch]:
    batch, size, count = Batch(), 0, 0
    for item in items:
        if isinstance(item, Skipped):
            batch.skipped.append(item)
        else:
            batch.positions.append(item[0])
            size += item[1]
            batch.records.append(item[2])
        count += 1
        if size >= BATCH_BYTES or count >= BATCH_ROWS:
            yield batch
            batch, size, count = Batch(), 0, 0
    if count:
        yield batch


def tables(items: Iterable[Record | Skipped], schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
    for batch in batches(items):
        yield from batch.skipped
        if batch.records:
            columns = [
                to_array([record.get(name) for record in batch.records], data_type)
                for name, data_type in zip(schema.names, schema.types, strict=True)
            ]
            yield with_positions(columns, schema, batch.positions)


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
