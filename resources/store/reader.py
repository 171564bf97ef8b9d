"""Reads an asset or its ledger. Nothing else knows how rows lie in files."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from resources.storage import Folder
from resources.store.identity import Ranking
from resources.store.layout import ledger_folder, rows_path
from resources.store.manifest import Manifest
from transforms.columns import CHUNK, IDENTITY, POSITION, SOURCE, is_text
from transforms.outcome import LEDGER
from transforms.uniting import conformed

SHARDS_IN_MEMORY = 8
LONGEST_TEXT = 1_000_000
"""Characters of one document that `find` gives."""
_CHUNK_OF = {POSITION: CHUNK, "kept_position": "kept_chunk"}


@dataclass(frozen=True)
class Row:
    shard: str
    number: int
    """Its place in the shard's file, from 0."""
    values: dict[str, Any]


@dataclass(frozen=True)
class AssetReader:
    folder: Folder
    name: str
    results: Mapping[str, Manifest] = field(default_factory=dict)
    """The shards that it reads when none is named."""
    is_ledger: bool = False

    def ledger(self) -> "AssetReader":
        return AssetReader(self.folder, self.name, self.results, is_ledger=True)

    def path(self, shard: str) -> str:
        return rows_path(ledger_folder(self.name) if self.is_ledger else self.name, shard)

    @cached_property
    def shards(self) -> list[str]:
        """Those that have rows."""
        return [shard for shard, m in self.results.items() if (m.removed if self.is_ledger else m.rows_out)]

    @cached_property
    def schema(self) -> pa.Schema:
        """Without columns for a step that has no table of shards."""
        if self.is_ledger:
            return LEDGER
        for shard in (
            shard for shard, manifest in self.results.items() if self.path(shard) in manifest.files
        ):
            with self._open(shard) as file:
                return file.schema_arrow
        return pa.schema([])

    def has_text(self, column: str) -> bool:
        return column in self.schema.names and is_text(self.schema.field(column).type)

    def batches(
        self, columns: Iterable[str] | None = None, shards: Iterable[str] | None = None
    ) -> Iterator[pa.Table]:
        names = None if columns is None else [*dict.fromkeys(columns)]
        for shard in self.shards if shards is None else shards:
            with self._open(shard) as file:
                yield from filter(len, (self._read(file, n, names) for n in range(file.num_row_groups)))

    def _read(self, file: pq.ParquetFile, group: int, names: Sequence[str] | None) -> pa.Table:
        """Whoever asks for a position gets the chunk with it, where there is one."""
        if names is not None:
            stored = LEDGER.names if self.is_ledger else file.schema_arrow.names
            chunks = (chunk for position, chunk in _CHUNK_OF.items() if position in names and chunk in stored)
            names = [*dict.fromkeys([*names, *chunks])]
        table = file.read_row_group(group, names, use_threads=False)
        if not self.is_ledger or CHUNK in file.schema_arrow.names:
            return table
        # The ledgers of formats 1 and 2 have no chunks.
        return conformed(table, pa.schema(map(LEDGER.field, names or LEDGER.names)), chunk=None)

    def in_corpus_order(self, ranking: Ranking, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Updates interleave the packs, so most shards may be half read. Only a few wait in memory."""
        names = None if columns is None else [*dict.fromkeys([*columns, *IDENTITY.names])]
        groups_read: Counter[str] = Counter()
        unread: dict[str, pa.Table] = {}

        def next_batch(shard: str) -> pa.Table | None:
            with self._open(shard) as file:
                if groups_read[shard] == file.num_row_groups:
                    return None
                batch = self._read(file, groups_read[shard], names)
            groups_read[shard] += 1
            return _on_disk(batch) if len(unread) >= SHARDS_IN_MEMORY else batch

        for shard, last_source in (each for each in ranking.stretches() if each[0] in self.results):
            while (batch := unread.pop(shard) if shard in unread else next_batch(shard)) is not None:
                end = bisect_right(batch[SOURCE], last_source, key=lambda source: source.as_py())
                if end:
                    yield batch.slice(0, end)
                if end < len(batch):
                    unread[shard] = batch.slice(end)
                    break

    def find(self, ranking: Ranking, docs: Collection[int], columns: Iterable[str] = ()) -> dict[int, Row]:
        """Those of the documents that are here, with those of the columns that exist.

        In a table of whole documents, a chunk finds its document.
        """
        by_shard, readable = defaultdict(list), set(self.shards)
        for doc in docs:
            if (shard := ranking.shard_of(doc)) in readable:
                by_shard[shard].append(doc)
        names = [name for name in dict.fromkeys(columns) if by_shard and name in self.schema.names]
        found = self.folder.each(lambda shard: self._find(ranking, shard, by_shard[shard], names), by_shard)
        return {doc: row for rows in found for doc, row in rows.items()}

    def _find(self, ranking: Ranking, shard: str, docs: list[int], columns: list[str]) -> dict[int, Row]:
        found, first_row, identities = {}, 0, [*map(ranking.identity, docs)]
        with self._open(shard) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                if _may_hold(group, identities):
                    rows = self._read(file, index, IDENTITY.names)
                    here, wanted = ranking.docs(rows), np.array(docs)
                    if CHUNK not in rows.schema.names or rows[CHUNK].null_count:
                        wanted = ranking.documents(wanted)
                    places = {int(here[hit]): int(hit) for hit in np.flatnonzero(np.isin(here, wanted))}
                    table = self._read(file, index, columns) if places else rows
                    for doc, key in zip(docs, wanted.tolist(), strict=True):
                        if (hit := places.get(key)) is not None:
                            values = {name: _value(table[name].slice(hit, 1)) for name in columns}
                            found[int(doc)] = Row(shard, first_row + hit, values)
                first_row += group.num_rows
        return found

    def at(self, shard: str, number: int, columns: Sequence[str]) -> dict[str, Any]:
        with self._open(shard) as file:
            index = 0
            while number >= (rows := file.metadata.row_group(index).num_rows):
                index, number = index + 1, number - rows
            return dict(self._read(file, index, columns).slice(number, 1).to_pylist()[0])

    @contextmanager
    def _open(self, shard: str) -> Iterator[pq.ParquetFile]:
        with self.folder.open_arrow(self.path(shard)) as source:
            try:
                yield pq.ParquetFile(source)
            except (pa.ArrowInvalid, OSError) as error:
                place = self.folder.locate(self.path(shard))
                raise OSError(
                    f"Cannot read {place}: {error}. If it is damaged, `dpk run` mends it."
                ) from error


def _on_disk(table: pa.Table) -> pa.Table:
    with NamedTemporaryFile() as file:
        with pa.ipc.new_stream(file.name, table.schema) as writer:
            writer.write_table(table)
        with pa.memory_map(file.name) as mapped:
            return pa.ipc.open_stream(mapped).read_all()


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
