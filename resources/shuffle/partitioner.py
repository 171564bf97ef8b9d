"""Tables that lie in the store in pieces, and the shuffle that regroups them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from resources.shuffle.sort import gathered, in_pieces
from resources.storage import Folder
from resources.store.identity import WHOLE_DOCUMENTS, Packing, Ranking, load_ranking
from transforms.corpus import BUCKET, DOC
from transforms.frames import pl

MOST_WAYS = 40
"""A pass of the shuffle deals each file at most this many ways, unless the files are as few."""
SORTED_BYTES_PER_WAY = 128 << 10
"""Rows are sorted once there are about this many for each way."""
HELD_BYTES = 32 << 20
"""Sorted rows wait until there are this many, so that each way is read in long stretches."""


@dataclass(frozen=True)
class ShuffleFile:
    """One Arrow file of a table, or the stretches of a dealt file that go one way."""

    path: str
    rows: int
    bytes: int
    """In memory."""
    numbered: bool = False
    """Whether its documents still go by input number, not rank."""
    stretches: tuple[tuple[int, int], ...] = ()
    """The length and offset of each. It is an Arrow stream of its own, and so takes one read."""


Dealt = dict[int, ShuffleFile]
"""By way."""


@dataclass(frozen=True)
class StoredTable:
    chunks: Sequence[ShuffleFile]

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    @property
    def bytes(self) -> int:
        return sum(chunk.bytes for chunk in self.chunks)


@dataclass(frozen=True)
class Scratch:
    """Where one index build keeps its temporary files."""

    folder: Folder
    prefix: str
    packing: Packing = WHOLE_DOCUMENTS

    @property
    def ranking_path(self) -> str:
        return f"{self.prefix}/pieces.parquet"

    @property
    def ranking(self) -> Ranking:
        return load_ranking(self.folder, self.ranking_path, self.packing)

    def write(self, name: str, batches: Iterable[pa.RecordBatch]) -> ShuffleFile | None:
        with self.folder.staging(self.prefix) as staged:
            rows, size = write_arrow(staged, batches)
            if not rows:
                return None
            self.folder.publish(staged, f"{self.prefix}/{name}.arrow", durable=False)
        return ShuffleFile(f"{self.prefix}/{name}.arrow", rows, size)


def write_arrow(
    path: Path, batches: Iterable[pa.RecordBatch], compression: str | None = None
) -> tuple[int, int]:
    """Returns the rows and their size in memory. With no batches, the file is empty."""
    rows = size = 0
    with ExitStack() as stack:
        sink, writer = stack.enter_context(pa.OSFile(str(path), "wb")), None
        options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
        for batch in batches:
            writer = writer or stack.enter_context(pa.ipc.new_file(sink, batch.schema, options=options))
            writer.write_batch(batch)
            rows, size = rows + len(batch), size + batch.nbytes
    return rows, size


def to_batches(frames: Iterable[pl.DataFrame]) -> Iterator[pa.RecordBatch]:
    for frame in frames:
        if len(frame):
            yield from frame.to_arrow().to_batches()


@dataclass(frozen=True)
class StoredBucket:
    scratch: Scratch
    chunks: Sequence[ShuffleFile]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for chunk in self.chunks:
            for frame in map(pl.DataFrame, read_chunk(self.scratch.folder, chunk)):
                if chunk.numbered and DOC in frame.columns:
                    frame = frame.with_columns(
                        pl.Series(DOC, self.scratch.ranking.ranked(frame[DOC].to_numpy()))
                    )
                yield frame

    def collect(self) -> pl.DataFrame:
        return pl.concat(self, rechunk=True)

    def pieces(self, by: str) -> Iterator[pl.DataFrame]:
        return in_pieces(self, dict.fromkeys([by, DOC], "ascending"))

    def is_empty(self) -> bool:
        return not self.chunks


def read_chunk(folder: Folder, chunk: ShuffleFile, columns: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
    """Of a whole file, only `columns` are read, if any are named."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with folder.open_arrow(chunk.path) as source:
        for length, offset in chunk.stretches:
            source.seek(offset)
            yield from pa.ipc.open_stream(source.read_buffer(length), options=options)
        if not chunk.stretches:
            file = pa.ipc.open_file(source, options=options)
            if columns:
                options.included_fields = [*map(file.schema.get_field_index, columns)]
                file = pa.ipc.open_file(source, options=options)
            yield from filter(len, map(file.get_batch, range(file.num_record_batches)))


@dataclass(frozen=True)
class Partitioner:
    """Deals rows into `count` buckets: by the hash of a column, or else by each document's shard.

    If every bucket read from every file, reads would grow with the square of the data. So many files are
    dealt in several passes, and in each but the last, `width` neighbouring buckets still go the same way.
    """

    scratch: Scratch
    by: str | None
    count: int
    width: int

    def next_pass(self, files: float) -> Partitioner:
        """Given how many files each of this pass's ways will be dealt into."""
        ways = self.width if files <= MOST_WAYS else min(MOST_WAYS, ceil(sqrt(files)))
        return replace(self, width=ceil(self.width / ways))

    def ways_of(self, frame: pl.DataFrame) -> NDArray[np.unsignedinteger]:
        if self.count == self.width:
            return np.zeros(len(frame), np.uint8)
        if self.by == BUCKET:
            buckets = frame[BUCKET].to_numpy()
        elif self.by:
            buckets = frame[self.by].hash().to_numpy() % np.uint64(self.count)
        else:
            buckets = self.scratch.ranking.shard_places(frame[DOC].to_numpy())
        # NumPy sorts narrow integers by radix, in linear time.
        return np.asarray(buckets // self.width, np.min_scalar_type(self.count))

    def scatter(self, given: tuple[str, Sequence[ShuffleFile]]) -> Dealt:
        return self.deal(given[0], StoredBucket(self.scratch, given[1]))

    def deal(self, name: str, frames: Iterable[pl.DataFrame]) -> Dealt:
        folder, path = self.scratch.folder, f"{self.scratch.prefix}/{name}.arrow"
        dealt: Dealt = {}
        with folder.staging(self.scratch.prefix) as staged:
            with pa.OSFile(str(staged), "wb") as sink:
                for way, batches in self._by_way(frames):
                    start, before = sink.tell(), dealt.get(way, ShuffleFile(path, 0, 0))
                    with pa.ipc.new_stream(sink, batches[0].schema) as writer:
                        for batch in batches:
                            writer.write_batch(batch)
                    length = sink.tell() - start
                    dealt[way] = replace(
                        before,
                        rows=before.rows + sum(map(len, batches)),
                        bytes=before.bytes + sum(batch.nbytes for batch in batches),
                        stretches=(*before.stretches, (length, start)),
                    )
            if dealt:
                folder.publish(staged, path, durable=False)
        return dealt

    def _by_way(self, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, list[pa.RecordBatch]]]:
        held: defaultdict[int, list[pa.RecordBatch]] = defaultdict(list)
        size, least = 0, min(MOST_WAYS, ceil(self.count / self.width)) * SORTED_BYTES_PER_WAY
        for frame in gathered(filter(len, frames), least, rechunk=False):
            ways = self.ways_of(frame)
            if (ways[1:] < ways[:-1]).any():
                order = np.argsort(ways, kind="stable")
                frame, ways = frame[order], ways[order]
            table, starts = frame.to_arrow(), [0, *np.flatnonzero(np.diff(ways)) + 1]
            for start, end in zip(starts, [*starts[1:], len(ways)], strict=True):
                held[int(ways[start])] += table.slice(start, end - start).to_batches()
            if (size := size + table.nbytes) >= HELD_BYTES:
                yield from held.items()
                held, size = defaultdict(list), 0
        yield from held.items()
