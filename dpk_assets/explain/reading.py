"""Reads an output's rows and ledgers: some columns of all documents, or a few documents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpk_assets.explain.output import Output
from resources.graph.record import StepRecord
from resources.store.store import ledger_path, rows_path
from transforms.columns import IDENTITY, POSITION, SOURCE, is_text
from transforms.outcome import LEDGER

LONGEST_TEXT = 1_000_000
"""Characters of one document that are looked at."""


@dataclass(frozen=True)
class Row:
    shard: str
    number: int
    """Its place in the shard's file, from 0."""
    values: dict[str, Any]


@dataclass(frozen=True)
class Rows:
    """The documents that a step kept or, with `removed`, its ledger."""

    output: Output
    step: StepRecord
    removed: bool = False

    @property
    def shards(self) -> list[str]:
        """Those that are up to date and have rows."""
        results = self.output.results[self.step.name].items()
        return [shard for shard, m in results if (m.removed if self.removed else m.rows_out)]

    @property
    def schema(self) -> pa.Schema:
        return LEDGER if self.removed else self.output.schema(self.step)

    def has_text(self, column: str) -> bool:
        return column in self.schema.names and is_text(self.schema.field(column).type)

    def batches(self, columns: Sequence[str], shards: Iterable[str] | None = None) -> Iterator[pa.Table]:
        for shard in self.shards if shards is None else shards:
            with self.open(shard) as file:
                for index in range(file.num_row_groups):
                    yield file.read_row_group(index, list(dict.fromkeys(columns)))

    def find(self, docs: Collection[int], columns: Iterable[str] = ()) -> dict[int, Row]:
        """Those of the documents that are here, with those of the columns that exist."""
        by_shard, readable = defaultdict(list), set(self.shards)
        for doc in docs:
            if (shard := self.output.shard_of(doc)) in readable:
                by_shard[shard].append(doc)
        names = [name for name in dict.fromkeys(columns) if by_shard and name in self.schema.names]
        found = self.output.folder.each(lambda shard: self._find(shard, by_shard[shard], names), by_shard)
        return {doc: row for rows in found for doc, row in rows.items()}

    def _find(self, shard: str, docs: list[int], columns: list[str]) -> dict[int, Row]:
        found, first_row = {}, 0
        identities = [self.output.identity(doc) for doc in docs]
        with self.open(shard) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                if _may_hold(group, identities):
                    here = self.output.docs(file.read_row_group(index, IDENTITY.names))
                    if hits := np.flatnonzero(np.isin(here, docs)).tolist():
                        table = file.read_row_group(index, columns)
                        for hit in hits:
                            values = {name: _value(table[name].slice(hit, 1)) for name in columns}
                            found[int(here[hit])] = Row(shard, first_row + hit, values)
                first_row += group.num_rows
        return found

    def at(self, shard: str, number: int, columns: Sequence[str]) -> dict[str, Any]:
        with self.open(shard) as file:
            index = 0
            while number >= (rows := file.metadata.row_group(index).num_rows):
                index, number = index + 1, number - rows
            return dict(file.read_row_group(index, columns).slice(number, 1).to_pylist()[0])

    @contextmanager
    def open(self, shard: str) -> Iterator[pq.ParquetFile]:
        path = (ledger_path if self.removed else rows_path)(self.step.name, shard)
        with self.output.folder.open_arrow(path) as source:
            try:
                yield pq.ParquetFile(source)
            except (pa.ArrowInvalid, OSError) as error:
                location = self.output.folder.locate(path)
                raise OSError(
                    f"Cannot read {location}: {error}. If it is damaged, `dpk run` mends it."
                ) from error


def _value(column: pa.ChunkedArray) -> Any:
    if is_text(column.type):
        column = pc.utf8_slice_codeunits(column, 0, LONGEST_TEXT)
    elif pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    return column[0].as_py()


def _may_hold(group: pq.RowGroupMetaData, identities: list[tuple[str, int]]) -> bool:
    chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}
    sources, positions = chunks[SOURCE].statistics, chunks[POSITION].statistics
    if not (sources and positions and sources.has_min_max and positions.has_min_max):
        return True
    return any(
        sources.min <= source <= sources.max and positions.min <= position <= positions.max
        for source, position in identities
    )


def texts(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, str]:
    """The documents' text as it left a step or, if that step holds none, the nearest one before it."""
    return _texts(output, output.lineage(step), step.options["text_column"], docs)


def texts_before(output: Output, step: StepRecord, docs: Collection[int]) -> dict[int, str]:
    """The documents' text as the step saw it. There is none for what the source skipped."""
    return _texts(output, output.lineage(step)[:-1], step.options["text_column"], docs)


def _texts(output: Output, lineage: list[StepRecord], column: str, docs: Collection[int]) -> dict[int, str]:
    holder = next((step for step in reversed(lineage) if column in output.schema(step).names), None)
    rows = Rows(output, holder).find(docs, [column]) if holder else {}
    values = {doc: row.values[column] for doc, row in rows.items() if row.values[column] is not None}
    return {doc: "\n\n".join(map(str, v)) if isinstance(v, list) else str(v) for doc, v in values.items()}


def titles(output: Output, docs: Collection[int]) -> dict[int, str]:
    """For a member of an archive, its path. The source is asked, as later steps may drop the column."""
    tables = [Rows(output, output.source), Rows(output, output.source, removed=True)]
    found = (rows.find(docs, ["title"]) for rows in tables if rows.has_text("title"))
    return {doc: row.values["title"] for rows in found for doc, row in rows.items() if row.values["title"]}
