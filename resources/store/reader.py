"""Reads a finished asset in corpus order, however its inputs are spread over shards."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from tempfile import NamedTemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from resources.store.catalog import Catalog
from resources.store.store import Store, ledger_path, rows_path
from resources.store.tables import read_schema
from transforms.columns import POSITION, SOURCE

SHARDS_IN_MEMORY = 8


def stretches(catalog: Catalog) -> list[tuple[str, str]]:
    """The corpus as stretches that each lie in one shard: that shard, and the stretch's last input."""
    groups = groupby(catalog.pieces(), lambda placed: placed[0])
    return [(shard, list(placed)[-1][1].source) for shard, placed in groups]


@dataclass(frozen=True)
class StoredAsset:
    store: Store
    name: str
    parent: "StoredAsset | None"
    stretches: Sequence[tuple[str, str]]

    @property
    def schema(self) -> pa.Schema:
        return read_schema(self.store.folder, rows_path(self.name, self.stretches[0][0]))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self._in_order(
            rows_path, None if columns is None else [*dict.fromkeys([*columns, SOURCE, POSITION])]
        )

    def removed(self) -> Iterator[pa.Table]:
        return self._in_order(ledger_path, None)

    def _in_order(self, path: Callable[[str, str], str], columns: Sequence[str] | None) -> Iterator[pa.Table]:
        """Updates interleave the packs, so most shards may be half read. Only a few wait in memory."""
        groups_read: Counter[str] = Counter()
        unread: dict[str, pa.Table] = {}

        def next_batch(shard: str) -> pa.Table | None:
            if shard in unread:
                return unread.pop(shard)
            groups_read[shard] += 1
            with self.store.folder.open_arrow(path(self.name, shard)) as source:
                file, index = pq.ParquetFile(source), groups_read[shard] - 1
                if index >= file.num_row_groups:
                    return None
                batch = file.read_row_group(index, columns, use_threads=False)
            return _on_disk(batch) if len(unread) >= SHARDS_IN_MEMORY else batch

        for shard, last_source in self.stretches:
            while (batch := next_batch(shard)) is not None:
                end = bisect_right(batch[SOURCE], last_source, key=lambda source: source.as_py())
                if end:
                    yield batch.slice(0, end)
                if end < len(batch):
                    unread[shard] = batch.slice(end)
                    break


def _on_disk(table: pa.Table) -> pa.Table:
    with NamedTemporaryFile() as file:
        with pa.ipc.new_stream(file.name, table.schema) as writer:
            writer.write_table(table)
        with pa.memory_map(file.name) as mapped:
            return pa.ipc.open_stream(mapped).read_all()
