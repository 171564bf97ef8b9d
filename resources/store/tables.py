"""Writes the store's Parquet files, a row group at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from resources.digests import RowsDigest
from resources.storage import Folder
from resources.store.manifest import Manifest
from transforms.columns import BATCH_BYTES, BATCH_ROWS, is_list, is_text

# Longer values hardly repeat, and nobody looks rows up by them.
SHORT_VALUE_BYTES = 200


def read_table(folder: Folder, path: str, columns: Sequence[str] | None = None) -> pa.Table:
    with folder.open_arrow(path) as source:
        return pq.ParquetFile(source).read(columns, use_threads=False)


def text_bytes(table: pa.Table, column: str) -> int:
    if column not in table.schema.names or not is_text(table[column].type):
        return 0
    return int(pc.sum(pc.binary_length(table[column]), min_count=0).as_py())


def _repeats(values: pa.ChunkedArray) -> bool:
    first = values[:1000]
    return bool(2 * pc.count_distinct(first).as_py() <= len(first))


class TableWriter:
    """Gathers tables into row groups of about one batch, and keeps count of what it wrote."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.rows = 0
        self.digest = RowsDigest(schema)
        self._path, self._schema = path, schema
        self._file: pq.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._pending_bytes = self._pending_rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and (self._pending or self._file is None):
            self._flush()
        if self._file is not None:
            self._file.close()

    def write(self, table: pa.Table) -> None:
        if not len(table):
            return
        self._pending.append(table.cast(self._schema) if table.schema != self._schema else table)
        self._pending_bytes += table.nbytes
        self._pending_rows += len(table)
        if self._pending_bytes >= BATCH_BYTES // 2 or self._pending_rows >= BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        table = pa.concat_tables(self._pending) if self._pending else self._schema.empty_table()
        if len(self._pending) > 16:
            table = table.combine_chunks()
        self._pending, self._pending_bytes, self._pending_rows = [], 0, 0
        self._file = self._file or self._open(table)
        if len(table):
            self._file.write_table(table, row_group_size=BATCH_ROWS)
            self.digest.update(table)
            self.rows += len(table)

    def describe(self, manifest: Manifest) -> None:
        manifest.rows_out, manifest.digest = self.rows, self.digest.hexdigest()

    def _open(self, sample: pa.Table) -> pq.ParquetWriter:
        short = [
            column
            for column in self._schema
            if not pa.types.is_nested(column.type)
            and sample[column.name].nbytes <= SHORT_VALUE_BYTES * len(sample)
        ]
        lists = (column for column in self._schema if is_list(column.type))
        ids = [f"{c.name}.list.element" for c in lists if pa.types.is_integer(c.type.value_type)]
        return pq.ParquetWriter(
            self._path,
            self._schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=[*ids, *(c.name for c in short if is_text(c.type) and _repeats(sample[c.name]))],
            write_batch_size=1 << 16 if ids else None,
            write_statistics=[column.name for column in short],
        )
