"""Names a document by one integer: its input in the high bits, then its position, then its chunk.

Stored keys and decisions use the input's lasting number. During the rounds that is swapped for the
input's rank among all inputs, so that integers sort in corpus order.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from resources.storage import Folder
from resources.store.catalog import Catalog
from resources.store.tables import read_table
from transforms.columns import CHUNK, MOST_CHUNKS, POSITION, SOURCE
from transforms.errors import UsageError

Docs = NDArray[np.int64]


@dataclass(frozen=True)
class Packing:
    """How the 63 bits are shared out."""

    position_bits: int
    chunk_bits: int

    @property
    def shift(self) -> int:
        """Where the input begins."""
        return self.position_bits + self.chunk_bits

    def docs(self, batch: pa.Table, number_of: Callable[[str], int]) -> Docs:
        """A row with no chunk counts as chunk 0."""
        sources = batch[SOURCE].combine_chunks().dictionary_encode()
        numbers = np.array([number_of(source) for source in sources.dictionary.to_pylist()], np.int64)
        positions = batch[POSITION].to_numpy()
        if numbers.max(initial=0) >> (63 - self.shift) or positions.max(initial=0) >> self.position_bits:
            raise UsageError(
                f"{'chunks' if self.chunk_bits else 'documents'} can be compared across at most "
                f"{1 << (63 - self.shift):,} input files of {1 << self.position_bits:,} records each"
            )
        docs: Docs = numbers[sources.indices.to_numpy()] << self.shift | positions << self.chunk_bits
        has_chunks = self.chunk_bits and CHUNK in batch.schema.names
        return docs | batch[CHUNK].fill_null(0).to_numpy() if has_chunks else docs

    def renumbered(self, docs: Docs, new_numbers: Docs) -> Docs:
        renumbered: Docs = new_numbers[docs >> self.shift] << self.shift | docs & ((1 << self.shift) - 1)
        return renumbered


WHOLE_DOCUMENTS = Packing(36, 0)
CHUNKS = Packing(27, MOST_CHUNKS.bit_length() - 1)


def pieces_table(
    catalog: Catalog, origins: Collection[str] | None = None, first: Collection[str] = ()
) -> pa.Table:
    """What `Ranking` is built from: a row for each piece of some or all origins, in corpus order.

    Those of the origins `first` come before all others.
    """
    pieces = (each for each in catalog.pieces() if origins is None or each[1].record.origin in origins)
    rows = [
        {
            "source": p.source,
            "number": p.record.number,
            "part": p.part.index,
            "start": p.part.first_position,
            "shard": s,
        }
        for s, p in sorted(pieces, key=lambda each: each[1].record.origin not in first)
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
    packing: Packing

    @classmethod
    def of(cls, pieces: pa.Table, packing: Packing = WHOLE_DOCUMENTS) -> Self:
        is_first = pieces["part"].to_numpy() == 0
        sources, numbers = (
            pieces["source"].filter(is_first).combine_chunks(),
            pieces["number"].to_numpy()[is_first],
        )
        rank_of_number = np.zeros(numbers.max() + 1, np.int64)
        rank_of_number[numbers] = np.arange(len(numbers))
        starts = (np.cumsum(is_first) - 1) << packing.shift | pieces["start"].to_numpy() << packing.chunk_bits
        rank_of_source = {source: rank for rank, source in enumerate(sources.to_pylist())}
        shards = pieces["shard"].combine_chunks().dictionary_encode()
        places = shards.indices.to_numpy(), shards.dictionary.to_pylist()
        return cls(sources, numbers, rank_of_source, rank_of_number, starts, *places, packing)

    def ranked(self, numbered: Docs) -> Docs:
        return self.packing.renumbered(numbered, self.rank_of_number)

    def numbered(self, ranked: Docs) -> Docs:
        return self.packing.renumbered(ranked, self.numbers)

    def docs(self, table: pa.Table) -> Docs:
        return self.packing.docs(table, self.rank_of_source.__getitem__)

    def doc(self, source: str, position: int, chunk: int | None = None) -> int:
        packing = self.packing
        return self.rank_of_source[source] << packing.shift | position << packing.chunk_bits | (chunk or 0)

    def identity(self, doc: int) -> tuple[str, int]:
        """Its source and position."""
        return self.sources[doc >> self.packing.shift].as_py(), int(self.positions(np.array(doc)))

    def ranks(self, docs: Docs) -> Docs:
        """Of their inputs."""
        return docs >> self.packing.shift

    def positions(self, docs: Docs) -> Docs:
        return docs >> self.packing.chunk_bits & ((1 << self.packing.position_bits) - 1)

    def chunks(self, docs: Docs) -> Docs:
        return docs & ((1 << self.packing.chunk_bits) - 1)

    def documents(self, docs: Docs) -> Docs:
        """Those that the chunks were made from."""
        return docs - self.chunks(docs)

    def named(self, docs: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, pa.Array, pa.Array]:
        """The source, position and chunk of each. Nulls stay null, and whole documents have no chunk."""
        values, missing = np.asarray(docs.fill_null(0)), np.asarray(docs.is_null())
        return (
            self.sources.take(pc.shift_right(docs, self.packing.shift)),
            pa.array(self.positions(values), mask=missing),
            pa.array(self.chunks(values), mask=missing | (not self.packing.chunk_bits)),
        )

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
def load_ranking(folder: Folder, path: str, packing: Packing) -> Ranking:
    return Ranking.of(read_table(folder, path), packing)
