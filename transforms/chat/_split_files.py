"""An export's Parquet files, one for each split that has rows."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from transforms.chat._windows import Windows
from transforms.columns import BATCH_BYTES
from transforms.export import Files
from transforms.shared.parquet_files import row_sizes


def write_splits(tables: Iterable[tuple[str, pa.Table]], files: Files, folder: str = "") -> Counter[str]:
    """Given stretches of rows, each with its split. Returns each split's number of rows."""
    groups: dict[str, Windows] = {}
    writers: dict[str, pq.ParquetWriter] = {}
    counts = Counter[str]()
    with ExitStack() as stack:
        for split, table in tables:
            if not len(table):
                continue
            if split not in writers:
                path, groups[split] = (
                    files.create(f"{folder}{split}.parquet"),
                    Windows(BATCH_BYTES, row_sizes),
                )
                # `datasets` trusts the metadata of an earlier file over the columns, so none is written.
                settings = {"compression": "zstd", "use_dictionary": False, "store_schema": False}
                writers[split] = stack.enter_context(pq.ParquetWriter(path, table.schema, **settings))
            counts[split] += len(table)
            for group in groups[split].add(table):
                writers[split].write_table(group)
        for split, writer in writers.items():
            for group in groups[split].finish():
                writer.write_table(group)
    return counts
