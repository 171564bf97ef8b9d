"""What Parquet and Arrow files share: typed rows, brought into the one schema a few megabytes at a time."""

import shutil
import tempfile
import uuid
from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from transforms.columns import BATCH_BYTES
from transforms.errors import MalformedInput, UsageError
from transforms.ingest._documents.arrow_types import is_any_list, map_types, plain_field
from transforms.ingest._documents.files import HEAD_BYTES, is_packed, open_bytes
from transforms.ingest._documents.reader import Reader, check_names, rows_at_once, to_array, with_positions
from transforms.source import Inspection, Part, Skipped


class TableReader(Reader):
    @abstractmethod
    def pieces(self, stream: BinaryIO, part: Part) -> Iterator[pa.RecordBatch]: ...

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        position, most_rows = part.first_position, rows_at_once(schema)
        with self.open() as stream:
            for table in _regrouped(self.pieces(stream, part), most_rows):
                sizes = _row_bytes(table) if _may_exceed(table, min(self.limit, BATCH_BYTES)) else None
                for start, end in _stretches(len(table), sizes, most_rows, self.limit):
                    if sizes is not None and sizes[start] > self.limit:
                        yield self.too_large(position + start)
                    else:
                        positions = np.arange(position + start, position + end)
                        yield from self._in_schema(table[start:end], positions, schema)
                position += len(table)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A stream that can seek."""
        with open_bytes(self.file, HEAD_BYTES) as stream:
            if not is_packed(stream):
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield cast(BinaryIO, copy)

    def inspection(self, stored: pa.Schema, rows: int, empty: Collection[str]) -> Inspection:
        """`empty` are the columns with no value, whose type their writer only made up."""
        check_names(stored.names)
        notes = {"empty": sorted(empty)} if empty else {}
        return Inspection(pa.schema(map(plain_field, stored)), records=rows, span=rows, notes=notes)

    def _in_schema(
        self, table: pa.Table, positions: NDArray[Any], schema: pa.Schema
    ) -> Iterator[pa.Table | Skipped]:
        found = dict(zip(table.schema.names, table.columns, strict=True))
        columns = [self._column(found.get(wanted.name), wanted, len(table)) for wanted in schema]
        table = with_positions(columns, schema, positions)
        # Readers take it on trust that strings are UTF-8, but later steps rely on it.
        if not _is_valid(table):
            valid = np.array([_is_valid(table.take([row])) for row in range(len(table))])
            detail = "a value that must be text is binary, and not UTF-8"
            yield from (Skipped(position, "bad_encoding", detail) for position in positions[~valid].tolist())
            table = table.filter(pa.array(valid))
        yield table

    def _column(self, column: pa.ChunkedArray | None, wanted: pa.Field, rows: int) -> Any:
        if column is None or column.null_count == rows:
            return pa.nulls(rows, wanted.type)
        if column.type == wanted.type:
            return column
        try:
            return (
                _as_text(column) if wanted.type == pa.string() else column.cast(options=_exactly(wanted.type))
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            raise UsageError(
                f"the column '{wanted.name}' of {self.file.path} holds {column.type}, with a value that "
                f"would change as {wanted.type}, the type that it shares with the other rows. "
                f"To keep such values as text, set the option `string_columns` to [{wanted.name}]."
            ) from None


class ArrowReader(TableReader):
    """Arrow's streams, which `datasets` writes, and its files, also called Feather."""

    def inspect(self, part: Part) -> Inspection:
        with self.open() as stream:
            schema, pieces = _open_arrow(stream)
            rows, empty = 0, set(schema.names)
            for piece in pieces:
                rows += len(piece)
                empty -= {
                    name
                    for name in empty
                    if piece[piece.schema.get_field_index(name)].null_count < len(piece)
                }
        found = self.inspection(schema, rows, empty)
        for column in found.schema:
            if column.name not in self.string_columns and not _parquet_holds(column):
                raise MalformedInput(
                    f"the column '{column.name}' holds {column.type}, which Parquet cannot store. "
                    "To keep it as text, name it in the option `string_columns`"
                )
        return found

    def pieces(self, stream: BinaryIO, part: Part) -> Iterator[pa.RecordBatch]:
        for piece in _open_arrow(stream)[1]:
            # Its offsets are used as they lie in the file, so a damaged one would lead outside the data.
            piece.validate(full=True)
            yield piece


def _open_arrow(stream: BinaryIO) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if is_file:
        file = pa.ipc.open_file(stream, options=options)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    reader = pa.ipc.open_stream(stream, options=options)
    return reader.schema, iter(reader)


def _parquet_holds(column: pa.Field) -> bool:
    try:
        stored = map_types(column.type, lambda each: pa.null() if each == pa.struct([]) else each)
        pq.ParquetWriter(pa.BufferOutputStream(), pa.schema([("", stored)])).close()
    except pa.ArrowNotImplementedError:
        return False
    return True


def _exactly(data_type: pa.DataType) -> pc.CastOptions:
    return pc.CastOptions(data_type, allow_invalid_utf8=True)


def _as_text(column: pa.ChunkedArray) -> Any:
    """Bytes are taken as UTF-8, times and decimals are spelled out, and all else becomes its JSON text."""
    if isinstance(column.type, pa.UuidType):
        column = column.cast(pa.binary(16))
        return pa.array([data and str(uuid.UUID(bytes=data)) for data in column.to_pylist()], pa.string())

    def spelled(each: pa.DataType) -> pa.DataType:
        return pa.string() if pa.types.is_temporal(each) or pa.types.is_decimal(each) else each

    plain = map_types(plain_field(pa.field("", column.type)).type, spelled)
    column = column.cast(options=_exactly(plain))
    if plain in (pa.string(), pa.binary()) or pa.types.is_fixed_size_binary(plain):
        return column.cast(options=_exactly(pa.string()))
    return to_array(column.to_pylist(), pa.string())


def _is_valid(table: pa.Table) -> bool:
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        if "UTF8" not in str(error):
            raise
        return False
    return True


def _regrouped(pieces: Iterator[pa.RecordBatch], most_rows: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = rows = 0
    for piece in pieces:
        added = piece.get_total_buffer_size()
        if held and (
            size + added > BATCH_BYTES or rows + len(piece) > most_rows or piece.schema != held[0].schema
        ):
            yield pa.Table.from_batches(held)
            held, size, rows = [], 0, 0
        held.append(piece)
        size, rows = size + added, rows + len(piece)
    if held:
        yield pa.Table.from_batches(held)


def _may_exceed(table: pa.Table, size: int) -> bool:
    return table.get_total_buffer_size() > size or any(map(_shares_values, table.schema.types))


def _shares_values(data_type: pa.DataType) -> bool:
    if pa.types.is_dictionary(data_type) or data_type in (pa.string_view(), pa.binary_view()):
        return True
    return any(_shares_values(data_type.field(index).type) for index in range(data_type.num_fields))


def _stretches(
    rows: int, sizes: NDArray[np.int64] | None, most_rows: int, limit: int
) -> Iterator[tuple[int, int]]:
    """Of about one batch each. A row over the limit is alone in its stretch."""
    ends = np.zeros(rows) if sizes is None else np.cumsum(np.where(sizes > limit, BATCH_BYTES + 1, sizes))
    start = 0
    while start < rows:
        room = BATCH_BYTES + (ends[start - 1] if start else 0)
        end = min(start + most_rows, max(start + 1, int(np.searchsorted(ends, room, "right"))))
        yield start, end
        start = end


def _row_bytes(table: pa.Table) -> NDArray[np.int64]:
    sizes = np.zeros(len(table), np.int64)
    for column in table.columns:
        sizes += np.concatenate([sizes[:0], *map(_value_bytes, column.chunks)])
    return sizes


def _value_bytes(values: pa.Array) -> NDArray[np.int64]:
    """What each value takes once it is spelled out."""
    kind, sizes = values.type, np.zeros(len(values), np.int64)
    if not len(values) or values.null_count == len(values):
        return sizes
    if isinstance(kind, pa.BaseExtensionType):
        return _value_bytes(values.storage)
    if pa.types.is_dictionary(kind):
        return _numbers(pa.array(_value_bytes(values.dictionary)).take(values.indices))
    if pa.types.is_struct(kind):
        return sum(map(_value_bytes, values.flatten()), sizes)
    if pa.types.is_map(kind):
        return _value_bytes(values.cast(pa.list_(kind.field(0))))
    if is_any_list(kind):
        totals = np.concatenate([[0], np.cumsum(_value_bytes(values.flatten()))])
        return np.diff(totals[np.cumsum(_numbers(pc.list_value_length(values)))], prepend=0)
    if kind in (pa.string_view(), pa.binary_view()):
        # Each view is four integers, of which the first is its length.
        lengths = np.frombuffer(values.buffers()[1], np.int32)[4 * values.offset :: 4][: len(values)]
        return sizes + lengths * _numbers(values.is_valid().cast(pa.int8()))
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return _numbers(pc.binary_length(values))
    return sizes + int(values.nbytes // len(values))


def _numbers(values: pa.Array) -> NDArray[np.int64]:
    return np.asarray(values.fill_null(0), np.int64)
