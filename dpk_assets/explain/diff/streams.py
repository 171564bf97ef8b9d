"""Reads tables side by side in corpus order, holding about one batch of each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import pyarrow as pa

from dpk_assets.explain.output import Output
from resources.store.identity import Docs
from resources.store.reader import AssetReader
from transforms.columns import BATCH_BYTES, BATCH_ROWS, CHUNK, POSITION, SOURCE

KEY = "key"
"""Names a document in both outputs: its input's rank among the inputs of both, and its place there."""
PLACE_BITS = 36


@dataclass(frozen=True)
class Numbering:
    """Gives one output's documents their keys."""

    output: Output
    ranks: dict[str, int]
    starts: Docs = field(default_factory=lambda: np.zeros(1, np.int64))
    shifts: Docs = field(default_factory=lambda: np.zeros(1, np.int64))
    """From each start on, a document's place is this far from its position."""

    def keys(self, batch: pa.Table) -> Docs:
        sources = batch[SOURCE].combine_chunks().dictionary_encode()
        ranks = np.array([self.ranks[source] for source in sources.dictionary.to_pylist()], np.int64)
        plain = ranks[sources.indices.to_numpy()] << PLACE_BITS | batch[POSITION].to_numpy()
        keys: Docs = plain + self.shifts[np.searchsorted(self.starts, plain, "right") - 1]
        return keys

    def read(
        self, rows: AssetReader, columns: Sequence[str], shards: Collection[str]
    ) -> Iterator[tuple[pl.DataFrame, pa.Table]]:
        """Each batch of these shards, and the keys, positions and chunks of its rows."""
        some = replace(rows, results={shard: rows.results[shard] for shard in rows.shards if shard in shards})
        for batch in _gathered(some.in_corpus_order(self.output.ranking, columns)):
            chunks = batch[CHUNK].fill_null(0) if CHUNK in batch.schema.names else np.zeros(len(batch))
            named = {KEY: self.keys(batch), POSITION: batch[POSITION], CHUNK: chunks}
            yield pl.DataFrame({name: np.asarray(values, np.int64) for name, values in named.items()}), batch


def _gathered(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """After many updates, corpus order hops between shards every few rows."""
    waiting, rows, size = [], 0, 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES // 2:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def no_rows(**columns: type[pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys([KEY, POSITION, CHUNK], pl.Int64) | columns)


class Cursor:
    """A place in a stream of frames that are sorted by key."""

    def __init__(self, frames: Iterable[pl.DataFrame], empty: pl.DataFrame) -> None:
        self._frames, self._held, self.empty = filter(len, frames), empty, empty

    def reach(self) -> int | None:
        """The last key that has been read, or None at the end."""
        if not len(self._held):
            self._held = next(self._frames, self.empty)
        return int(self._held[KEY][-1]) if len(self._held) else None

    def up_to(self, last: int) -> Iterator[pl.DataFrame]:
        while self.reach() is not None and (end := int(self._held[KEY].search_sorted(last, "right"))):
            taken, self._held = self._held[:end], self._held[end:]
            yield taken


def windows(*cursors: Cursor) -> Iterator[list[pl.DataFrame]]:
    """The rows of each for one range of keys after another."""
    while reaches := [reach for cursor in cursors if (reach := cursor.reach()) is not None]:
        yield [pl.concat([cursor.empty, *cursor.up_to(min(reaches))]) for cursor in cursors]
