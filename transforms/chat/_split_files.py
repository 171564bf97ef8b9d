"""An export's Parquet files, one for each split that has rows."""

from collections import Counter
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from transforms.export import Files

SPLITS = ("train", "test")


class SplitFiles(ExitStack):
    def __init__(self, files: Files, folder: str = "") -> None:
        super().__init__()
        self.rows = Counter[str]()
        self._files, self._folder = files, folder
        self._writers: dict[str, pq.ParquetWriter] = {}

    def write(self, split: str, table: pa.Table) -> None:
        if not len(table):
            return
        if split not in self._writers:
            path = self._files.create(f"{self._folder}{split}.parquet")
            # `datasets` trusts the metadata of an earlier file over the columns, so none is written.
            writer = pq.ParquetWriter(
                path,
                table.schema,
                compression="zstd",
                compression_level=1,
                use_dictionary=False,
                store_schema=False,
            )
            self._writers[split] = self.enter_context(writer)
        self._writers[split].write_table(table)
        self.rows[split] += len(table)
