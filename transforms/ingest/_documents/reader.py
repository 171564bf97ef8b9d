"""What each format's reader does, and the step from Python records to Arrow that most share."""

import json
from abc import ABC, abstractmethod
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa

from transforms.columns import BATCH_BYTES, BATCH_ROWS, LINEAGE, POSITION
from transforms.errors import MalformedInput
from transforms.ingest._documents.files import estimated_bytes
from transforms.ingest._documents.options import Options
from transforms.source import Extent, InputFile, Inspection, Part, Skipped

Record = tuple[int, dict[str, Any]]
"""A position and the fields there."""
Item = TypeVar("Item")

SLOT_BYTES = 8
"""What a field takes in Arrow even where it is null."""


@dataclass(frozen=True)
class Reader(ABC):
    """One input file, with the source's options."""

    file: InputFile
    options: Options
    note: Callable[[str], None] = lambda message: None
    """Tells the user what was taken for granted."""

    def measure(self) -> Extent:
        return Extent(estimated_bytes(self.file))

    @abstractmethod
    def inspect(self, part: Part) -> Inspection: ...

    @abstractmethod
    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]: ...

    @property
    def limit(self) -> int:
        return int(self.options.max_record_bytes)

    @property
    def string_columns(self) -> frozenset[str]:
        return frozenset([*self.options.string_columns, *LINEAGE])

    def too_large(self, position: int) -> Skipped:
        return Skipped(position, "too_large", f"over max_record_bytes ({self.limit})")

    def mended(self, text: str) -> str:
        """Half of a surrogate pair, as is left by cutting an emoji in two, cannot be stored as UTF-8."""
        try:
            text.encode()
        except UnicodeEncodeError:
            self.note("Half of a surrogate pair was replaced by U+FFFD in some records.")
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text


def check_names(names: Iterable[str], advice: str = "") -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise MalformedInput(f"it has {count} columns called '{name}'{advice}")
        # pyarrow cuts a name short there, so that two fields may become one.
        if "\0" in name:
            raise MalformedInput(f"the name of the field {name!r} holds a NUL character")


def batches(
    items: Iterable[Item], size_of: Callable[[Item], int], rows: int = BATCH_ROWS
) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= BATCH_BYTES or len(batch) >= rows:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def leaves(data_type: pa.DataType) -> int:
    return sum(leaves(data_type.field(index).type) for index in range(data_type.num_fields)) or 1


def rows_at_once(schema: pa.Schema) -> int:
    """A wide schema makes short records large, since every row has every field."""
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (SLOT_BYTES * leaves(pa.struct(schema)))))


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


_json_text = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=lambda data: b64encode(data).decode()
).encode


def to_array(values: list[Any], data_type: pa.DataType) -> pa.Array:
    """In a string column, a value of another type becomes its JSON text."""
    if data_type == pa.string() and not set(map(type, values)) <= {str, type(None)}:
        values = [value if value is None or isinstance(value, str) else _json_text(value) for value in values]
    return pa.array(values, data_type)


def with_positions(columns: list[pa.Array], schema: pa.Schema, positions: Any) -> pa.Table:
    return pa.table(
        [*columns, pa.array(positions, pa.int64())], schema=schema.append(pa.field(POSITION, pa.int64()))
    )
