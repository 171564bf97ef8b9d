"""Reads a finished asset in corpus order, however its inputs are spread over shards."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa

from resources.catalog import Catalog
from resources.store import Store, ledger_path, rows_path
from resources.tables import read_batches, read_schema
from transforms.columns import POSITION, SOURCE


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
        readers: dict[str, Iterator[pa.Table]] = {}
        unread: dict[str, pa.Table] = {}
        for shard, last_source in self.stretches:
            if shard not in readers:
                readers[shard] = read_batches(self.store.folder, path(self.name, shard), columns)
            while (batch := unread.pop(shard) if shard in unread else next(readers[shard], None)) is not None:
                end = bisect_right(batch[SOURCE], last_source, key=lambda source: source.as_py())
                if end:
                    yield batch.slice(0, end)
                if end < len(batch):
                    unread[shard] = batch.slice(end)
                    break
