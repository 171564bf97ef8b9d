"""Parquet, split between row groups and read a few megabytes at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from transforms.columns import BATCH_BYTES, BATCH_ROWS
from transforms.errors import MalformedInput
from transforms.ingest._documents.files import BUFFER_BYTES, HEAD_BYTES, open_bytes
from transforms.ingest._documents.reader import Reader, to_array, with_positions
from transforms.ingest._documents.schemas import plain_field
from transforms.source import Extent, Inspection, Part

_MAX_ROWS_AT_ONCE = 1024


class ParquetReader(Reader):
    def measure(self) -> Extent:
        with self._open() as parquet:
            groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
            return Extent(sum(group.total_byte_size for group in groups), max(1, len(groups)))

    def inspect(self, part: Part) -> Inspection:
        with self._open() as parquet:
            rows = sum(parquet.metadata.row_group(index).num_rows for index in _row_groups(parquet, part))
            schema = pa.schema(map(plain_field, parquet.schema_arrow))
        for name, count in Counter(schema.names).items():
            if count > 1:
                raise MalformedInput(f"{count} columns are called '{name}'")
        return Inspection(schema, records=rows, span=rows)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table]:
        position = part.first_position
        with self._open() as parquet:
            for table in _regrouped(_pieces(parquet, part)):
                # Parquet's readers take it on trust that strings are UTF-8, but later steps rely on it.
                table.validate(full=True)
                columns = [_column(table, wanted) for wanted in schema]
                yield with_positions(columns, schema, np.arange(position, position + len(table)))
                position += len(table)

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        with open_bytes(self.file, HEAD_BYTES) as stream:
            yield pq.ParquetFile(
                stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )


def _row_groups(parquet: pq.ParquetFile, part: Part) -> range:
    count = parquet.num_row_groups
    return range(count * part.index // part.count, count * (part.index + 1) // part.count)


def _pieces(parquet: pq.ParquetFile, part: Part) -> Iterator[pa.RecordBatch]:
    """The footer's sizes hide what a dictionary expands to, so each piece's size follows from the last."""
    for index in _row_groups(parquet, part):
        group = parquet.metadata.row_group(index)
        most = min(_MAX_ROWS_AT_ONCE, _rows_that_fit(group.num_rows, group.total_byte_size))
        for piece in parquet.iter_batches(1, [index], use_threads=False):
            parquet.reader.set_batch_size(min(most, 4 * len(piece), _rows_that_fit(len(piece), piece.nbytes)))
            yield piece


def _rows_that_fit(rows: int, size: int) -> int:
    return max(1, BATCH_BYTES * rows // max(1, size))


def _regrouped(pieces: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = rows = 0
    for piece in pieces:
        if held and (size + piece.nbytes > BATCH_BYTES or rows + len(piece) > BATCH_ROWS):
            yield pa.Table.from_batches(held)
            held, size, rows = [], 0, 0
        held.append(piece)
        size, rows = size + piece.nbytes, rows + len(piece)
    if held:
        yield pa.Table.from_batches(held)


def _column(table: pa.Table, wanted: pa.Field) -> pa.Array | pa.ChunkedArray:
    if wanted.name not in table.schema.names:
        return pa.nulls(len(table), wanted.type)
    column = table[wanted.name]
    if wanted.type == pa.string() and plain_field(table.field(wanted.name)).type != pa.string():
        return to_array(column.to_pylist(), wanted.type)
    return column.cast(wanted.type)
