"""What the exports that cut a corpus into Parquet files have in common."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from transforms.columns import is_list, is_text

ROW_GROUP_BYTES = 32 << 20


def row_sizes(table: pa.Table) -> NDArray[np.int64]:
    """Each row's bytes, from its values alone, so that no batch has a say in where a file ends."""
    return np.maximum(
        1, sum((_bytes(column.combine_chunks()) for column in table.columns), np.zeros(len(table), np.int64))
    )


def _bytes(values: pa.Array) -> NDArray[np.int64]:
    kind = values.type
    if is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return np.asarray(pc.binary_length(values).fill_null(0), np.int64)
    if pa.types.is_struct(kind):
        return sum(map(_bytes, values.flatten()), np.zeros(len(values), np.int64))
    if is_list(kind) or pa.types.is_fixed_size_list(kind):
        ends = np.append(0, np.asarray(pc.list_value_length(values).fill_null(0), np.int64).cumsum())
        return np.asarray(np.diff(np.append(0, _bytes(values.flatten()).cumsum())[ends]), np.int64)
    return np.full(len(values), kind.bit_width // 8 if pa.types.is_primitive(kind) else 8, np.int64)


def write_file(path: Path, schema: pa.Schema, groups: Iterator[pa.Table]) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_index=True) as writer:
        for group in groups:
            writer.write_table(group)
