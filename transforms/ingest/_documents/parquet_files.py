"""Parquet, split between row groups and decoded a few megabytes at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from transforms.columns import BATCH_BYTES
from transforms.errors import MalformedInput
from transforms.ingest._documents.files import BUFFER_BYTES, HEAD_BYTES, is_packed, open_bytes
from transforms.ingest._documents.table_files import TableReader
from transforms.source import Extent, Inspection, Part

_MAX_ROWS_AT_ONCE = 1024
_WORST_PIECE_BYTES = 8 * BATCH_BYTES
_FEW_PIECES = 128


class ParquetReader(TableReader):
    def measure(self) -> Extent:
        with open_bytes(self.file, HEAD_BYTES) as stream:
            if is_packed(stream):
                return super().measure()
            groups = _groups(_open(stream).metadata)
        return Extent(sum(group.total_byte_size for group in groups), max(1, len(groups)))

    def inspect(self, part: Part) -> Inspection:
        with self.open() as stream:
            parquet = _with_exact_times(stream, part)
            rows = sum(parquet.metadata.row_group(index).num_rows for index in _row_groups(parquet, part))
            return self.inspection(parquet.schema_arrow, rows, _empty_columns(parquet))

    def pieces(self, stream: BinaryIO, part: Part) -> Iterator[pa.RecordBatch]:
        """The footer has only the mean size of a row, so each piece's size follows from the last."""
        parquet = _with_exact_times(stream, part)
        texts = [index for index, leaf in enumerate(parquet.schema) if leaf.physical_type == "BYTE_ARRAY"]
        size = 1
        for index in _row_groups(parquet, part):
            group = parquet.metadata.row_group(index)
            most = min(_MAX_ROWS_AT_ONCE, _rows_that_fit(group.num_rows, group.total_byte_size))
            most = min([most, *(_rows_despite_repeats(stream, parquet, index, leaf) for leaf in texts)])
            for piece in parquet.iter_batches(min(size, most), [index], use_threads=False):
                size = min(most, 4 * size, _rows_that_fit(len(piece), piece.get_total_buffer_size()))
                parquet.reader.set_batch_size(size)
                yield piece


def _open(stream: BinaryIO, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True, **options
    )


def _groups(metadata: pq.FileMetaData) -> list[pq.RowGroupMetaData]:
    return [metadata.row_group(index) for index in range(metadata.num_row_groups)]


def _row_groups(parquet: pq.ParquetFile, part: Part) -> range:
    count = parquet.num_row_groups
    return range(count * part.index // part.count, count * (part.index + 1) // part.count)


def _rows_that_fit(rows: int, size: int, room: int = BATCH_BYTES) -> int:
    return max(1, room * rows // max(1, size))


def _rows_despite_repeats(stream: BinaryIO, parquet: pq.ParquetFile, index: int, leaf: int) -> int:
    """How many rows are safe to decode if each repeats the longest value of the column's dictionary."""
    group = parquet.metadata.row_group(index)
    chunk = group.column(leaf)
    if not any("DICTIONARY" in encoding for encoding in chunk.encodings):
        return _MAX_ROWS_AT_ONCE
    rows = _rows_that_fit(
        group.num_rows, chunk.num_values * chunk.total_uncompressed_size, _WORST_PIECE_BYTES
    )
    if rows >= _MAX_ROWS_AT_ONCE or group.num_rows <= _FEW_PIECES * rows:
        return rows
    # Only where that bound would be slow is the dictionary itself looked at. It comes with the first row.
    coded = _open(stream, metadata=parquet.metadata, read_dictionary=[chunk.path_in_schema])
    first = next(coded.reader.iter_batches(1, [index], [leaf], use_threads=False), None)
    longest = max(map(_longest_entry, first.columns if first else ()), default=0)
    return _rows_that_fit(group.num_rows, chunk.num_values * longest, _WORST_PIECE_BYTES)


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(values.type):
        for index in range(values.type.num_fields):
            yield from _leaves(values.field(index))
    elif isinstance(values, pa.ExtensionArray):
        yield from _leaves(values.storage)
    elif pa.types.is_nested(values.type):
        yield from _leaves(values.values)
    else:
        yield values


def _longest_entry(values: pa.Array) -> int:
    coded = [leaf.dictionary for leaf in _leaves(values) if pa.types.is_dictionary(leaf.type)]
    return max((pc.max(pc.binary_length(entries)).as_py() or 0 for entries in coded), default=0)


def _empty_columns(parquet: pq.ParquetFile) -> list[str]:
    """As far as the footer tells."""
    if not parquet.metadata.num_rows:
        return list(parquet.schema_arrow.names)
    groups = [group for group in _groups(parquet.metadata) if group.num_rows]

    def is_empty(chunk: pq.ColumnChunkMetaData) -> bool:
        found = chunk.statistics
        return found is not None and found.has_null_count and found.null_count == chunk.num_values

    return [
        leaf.name
        for index, leaf in enumerate(parquet.schema)
        if leaf.path == leaf.name
        and not leaf.max_repetition_level
        and all(is_empty(group.column(index)) for group in groups)
    ]


def _with_exact_times(stream: BinaryIO, part: Part) -> pq.ParquetFile:
    """The INT96 times of Spark and Hive span any year, but as nanoseconds they wrap round after 2262."""
    coarse = _open(stream, coerce_int96_timestamp_unit="us")
    times = [index for index, leaf in enumerate(coarse.schema) if leaf.physical_type == "INT96"]
    if not times:
        return coarse
    fine, has_nanoseconds, wraps = _open(stream, metadata=coarse.metadata), False, False
    readings = (
        file.reader.iter_batches(1 << 16, list(_row_groups(coarse, part)), times, use_threads=False)
        for file in (coarse, fine)
    )
    for batches in zip(*readings, strict=True):
        for pair in zip(*(_leaves(batch.to_struct_array()) for batch in batches), strict=True):
            if pa.types.is_timestamp(pair[0].type):
                micro, nano = (values.cast(pa.int64()).fill_null(0).to_numpy() for values in pair)
                has_nanoseconds |= bool((micro * 1000 != nano).any())
                wraps |= bool((nano // 1000 != micro).any())
    if has_nanoseconds and wraps:
        raise MalformedInput(
            "its times have both nanoseconds and years outside 1677-2262, which no type holds"
        )
    return fine if has_nanoseconds else coarse
