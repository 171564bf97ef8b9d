"""Names a document by one integer: its input in the high bits, its position in the low ones.

Stored keys and decisions use the input's lasting number. During the rounds that is swapped for the
input's rank among all inputs, so that integers sort in corpus order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from resources.storage import Folder
from resources.store.catalog import Catalog
from resources.store.tables import read_table
from transforms.columns import POSITION, SOURCE

POSITION_BITS = 36
POSITION_MASK = (1 << POSITION_BITS) - 1

Docs = NDArray[np.int64]


def doc_numbers(batch: pa.Table, number_of: Callable[[str], int]) -> Docs:
    sources = batch[SOURCE].combine_chunks().dictionary_encode()
    numbers = np.array([number_of(source) for source in sources.dictionary.to_pylist()], np.int64)
    docs: Docs = numbers[sources.indices.to_numpy()] << POSITION_BITS | batch[POSITION].to_numpy()
    return docs


def _renumbered(docs: Docs, new_numbers: Docs) -> Docs:
    renumbered: Docs = new_numbers[docs >> POSITION_BITS] << POSITION_BITS | docs & POSITION_MASK
    return renumbered


def pieces_table(catalog: Catalog) -> pa.Table:
    """What `Ranking` is built from: a row for each piece, in corpus order."""
    rows = [
        {
            "source": p.source,
            "number": p.record.number,
            "part": p.part.index,
            "start": p.part.first_position,
            "shard": s,
        }
        for s, p in catalog.pieces()
        # The parts of a malformed input all start at 0, and the first holds its ledger row.
        if p.part.index == 0 or p.record.parts
    ]
    return pa.Table.from_pylist(rows)


@dataclass(frozen=True)
class Ranking:
    sources: pa.Array
    numbers: Docs
    """Both by rank."""
    rank_of_source: dict[str, int]
    rank_of_number: Docs
    piece_starts: Docs
    piece_shards: Docs
    """As places in `shards`."""
    shards: list[str]

    @classmethod
    def of(cls, pieces: pa.Table) -> Self:
        is_first = pieces["part"].to_numpy() == 0
        sources, numbers = (
            pieces["source"].filter(is_first).combine_chunks(),
            pieces["number"].to_numpy()[is_first],
        )
        rank_of_number = np.zeros(numbers.max() + 1, np.int64)
        rank_of_number[numbers] = np.arange(len(numbers))
        starts = (np.cumsum(is_first) - 1) << POSITION_BITS | pieces["start"].to_numpy()
        rank_of_source = {source: rank for rank, source in enumerate(sources.to_pylist())}
        shards = pieces["shard"].combine_chunks().dictionary_encode()
        places = shards.indices.to_numpy(), shards.dictionary.to_pylist()
        return cls(sources, numbers, rank_of_source, rank_of_number, starts, *places)

    def ranked(self, numbered: Docs) -> Docs:
        return _renumbered(numbered, self.rank_of_number)

    def numbered(self, ranked: Docs) -> Docs:
        return _renumbered(ranked, self.numbers)

    def docs(self, table: pa.Table) -> Docs:
        return doc_numbers(table, self.rank_of_source.__getitem__)

    def doc(self, source: str, position: int) -> int:
        return self.rank_of_source[source] << POSITION_BITS | position

    def identity(self, doc: int) -> tuple[str, int]:
        return self.sources[doc >> POSITION_BITS].as_py(), doc & POSITION_MASK

    def shard_places(self, ranked: Docs) -> Docs:
        return self.piece_shards[np.searchsorted(self.piece_starts, ranked, side="right") - 1]

    def shard_of(self, doc: int) -> str:
        return self.shards[int(self.shard_places(np.array([doc]))[0])]

    def stretches(self) -> list[tuple[str, str]]:
        """The corpus as stretches that each lie in one shard: that shard, and the stretch's last input."""
        ends = np.flatnonzero(np.diff(self.piece_shards, append=-1))
        return [
            (self.shards[self.piece_shards[e]], self.identity(int(self.piece_starts[e]))[0]) for e in ends
        ]


@lru_cache(maxsize=1)
def load_ranking(folder: Folder, path: str) -> Ranking:
    return Ranking.of(read_table(folder, path))
