from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from transforms.base import Context
from transforms.export import Asset, CorpusExport, Files
from transforms.shared.parquet_files import ROW_GROUP_BYTES, row_sizes, write_file

_USUAL_COMPRESSION = 2


class Resize(CorpusExport):
    """Writes all columns in corpus order as `part-00000.parquet` and so on, each of a limited size.

    Give either limit. For files to upload, with splits and a card, use `publish`.
    """

    max_rows_per_table: PositiveInt | None = None
    """The rows in each file but the last."""
    max_mbytes_per_table: PositiveFloat | None = None
    """The most MiB in a file. A larger row gets a file of its own."""
    size_type: Literal["disk", "memory"] = "disk"
    """`memory` counts the data's bytes, and `disk` estimates the file at half of that."""

    @field_validator("max_rows_per_table", "max_mbytes_per_table", mode="before")
    @classmethod
    def _unset(cls, limit: Any) -> Any:
        return None if limit == -1 else limit  # As Data Prep Kit writes it.

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if bool(self.max_rows_per_table) == bool(self.max_mbytes_per_table):
            raise ValueError("give either `max_rows_per_table` or `max_mbytes_per_table`")
        return self

    def needs(self) -> list[str]:
        return []

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        for number, pieces in groupby(self._pieces(asset.batches()), itemgetter(0)):
            groups = (
                pa.concat_tables(piece[2] for piece in group).combine_chunks()
                for _, group in groupby(pieces, itemgetter(1))
            )
            write_file(files.create(f"part-{number:05d}.parquet"), asset.schema, groups)
            context.count("files")

    def _pieces(self, batches: Iterator[pa.Table]) -> Iterator[tuple[int, int, pa.Table]]:
        """Runs of rows, each with the numbers of its file and of its row group there."""
        megabyte = 2**20 * (_USUAL_COMPRESSION if self.size_type == "disk" else 1)
        most_rows = self.max_rows_per_table or np.inf
        most_bytes = (self.max_mbytes_per_table or np.inf) * megabyte
        file = rows = size = 0
        for batch in batches:
            places, start = [], 0
            for row_size in row_sizes(batch).tolist():
                if rows and (rows >= most_rows or size + row_size > most_bytes):
                    file, rows, size = file + 1, 0, 0
                places.append((file, size // ROW_GROUP_BYTES))
                rows, size = rows + 1, size + row_size
            for place, run in groupby(places):
                yield *place, batch.slice(start, length := len([*run]))
                start += length
