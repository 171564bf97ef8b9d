import posixpath
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, model_validator

from transforms.base import Context
from transforms.columns import is_list
from transforms.export import Asset, CorpusExport, Files
from transforms.general._json_values import columns_beyond_json, encode, encode_lines, json_rows
from transforms.general._presentation import HASHES, STATS, Presenter
from transforms.general._relocation import USUAL_COLUMNS, Relocator
from transforms.splits import refuse_splits

FORMATS = ("jsonl", "json", "parquet")


class DataJuicerExport(CorpusExport):
    """Writes the documents in corpus order as JSON Lines, JSON or Parquet, as Data-Juicer does.

    They have the input's columns. Those that steps added go to `<name>_stats.jsonl`, line for line. Where a
    step replaced an input column, the export has the input's values. Relative paths of images are rewritten
    to lead from the export's folder.
    """

    version: ClassVar[int] = 2

    export_path: str = "result.jsonl"
    """The file's name, whose suffix picks the format. With a folder or URL, it is written there."""
    export_type: Literal["jsonl", "json", "parquet"] | None = None
    """The format, where the suffix does not tell it."""
    export_shard_size: ByteSize = ByteSize(0)
    """Split into `<name>-00-of-03.jsonl` and so on, of equally many rows and about this size."""
    export_stats: bool = True
    """Write the file of statistics."""
    keep_stats_in_res_ds: bool = False
    """Put each row's statistics into its column `__dj__stats__` too."""
    keep_hashes_in_res_ds: bool = False
    """Keep Data-Juicer's hash columns, which deduplicators add with `keep_hashes`."""
    path_columns: list[str] = USUAL_COLUMNS
    """Columns whose relative paths are rewritten, besides those that an image operator read."""
    keep_paths: bool = False
    """Leave all paths as they were, for an export that you will put in the input's place."""

    @model_validator(mode="after")
    def _check_path(self) -> Self:
        if not posixpath.basename(self.export_path) or self._format not in FORMATS:
            raise ValueError(f"export_path '{self.export_path}' must end in .jsonl, .json or .parquet")
        return self

    @property
    def _format(self) -> str:
        return self.export_type or posixpath.splitext(self.export_path)[1][1:].lower()

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        refuse_splits(schema, "`publish` writes each split apart.")

    def destination(self) -> str | None:
        return posixpath.dirname(self.export_path) or None

    def write(self, asset: Asset, files: Files, context: Context) -> None:
        present = Presenter(asset)
        empty = present(asset.schema.empty_table())
        left_out = [
            *(() if self.keep_stats_in_res_ds else [STATS]),
            *(() if self.keep_hashes_in_res_ds else HASHES),
        ]
        schema = pa.schema(column for column in empty.schema if column.name not in left_out)
        stem = posixpath.splitext(posixpath.basename(self.export_path))[0]

        with ExitStack() as stack:
            write_stats = None
            if self.export_stats and STATS in empty.schema.names:
                write_stats = stack.enter_context(
                    _writer(files.create(f"{stem}_stats.jsonl"), "jsonl", schema)
                )
            batches = asset.batches()
            if not self.keep_paths:
                batches = map(Relocator(self.path_columns, asset.schema, files.location, context), batches)
            tables, pending = map(present, batches), None
            for name, room in self._plan(asset, schema.names):
                with _writer(files.create(name), self._format, schema) as write:
                    while room and (table := next(tables, None) if pending is None else pending) is not None:
                        rows, pending = (table, None) if len(table) <= room else (table[:room], table[room:])
                        room -= len(rows)
                        write(rows.select(schema.names))
                        self._note_losses(rows.select(schema.names), context)
                        if write_stats:
                            write_stats(rows.select([STATS]))
                context.count("files")

    def _note_losses(self, rows: pa.Table, context: Context) -> None:
        for name in columns_beyond_json(rows) if self._format != "parquet" else []:
            context.note(
                f"JSON has no NaN or infinity: those in '{name}' are null. A .parquet export keeps them."
            )

    def _plan(self, asset: Asset, columns: list[str]) -> list[tuple[str, int]]:
        """The name of each file, and the rows that it may take."""
        name = posixpath.basename(self.export_path)
        if not self.export_shard_size:
            return [(name, 2**63 - 1)]
        rows = size = 0
        for table in map(Presenter(asset), asset.batches()):
            rows += len(table)
            size += sum(_content_bytes(table[column].combine_chunks()) for column in columns)
        count = max(1, min(size // self.export_shard_size + 1, rows))
        stem, digits = posixpath.splitext(name)[0], len(str(count)) + 1
        return [
            (
                f"{stem}-{index:0{digits}}-of-{count:0{digits}}.{self._format}",
                rows // count + (index < rows % count),
            )
            for index in range(count)
        ]


def _content_bytes(values: pa.Array) -> int:
    """Unlike `nbytes`, its sum does not depend on how the rows are cut into batches."""
    kind = values.type
    if pa.types.is_struct(kind):
        return sum(map(_content_bytes, values.flatten()))
    if is_list(kind) or pa.types.is_fixed_size_list(kind):
        return 4 * len(values) + _content_bytes(values.flatten())
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return 4 * len(values) + int(pc.sum(pc.binary_length(values), min_count=0).as_py())
    return 8 * len(values)


@contextmanager
def _writer(path: Path, file_format: str, schema: pa.Schema) -> Iterator[Callable[[pa.Table], object]]:
    if file_format == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetWriter(path, schema, compression="zstd", compression_level=1) as writer:
            yield writer.write_table
    elif file_format == "jsonl":
        with path.open("wb") as file:
            yield lambda rows: file.write(encode_lines(json_rows(rows)))
    else:
        with path.open("wb") as file:

            def write_items(rows: pa.Table) -> None:
                file.write(b",\n" if file.tell() > 1 else b"")
                file.write(b",\n".join(map(encode, json_rows(rows))))

            file.write(b"[")
            yield write_items
            file.write(b"]\n")
