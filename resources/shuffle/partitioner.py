"""Tables that lie in the store in pieces, and the shuffle that regroups them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from resources.shuffle.sort import gathered, in_pieces
from resources.storage import Folder
from resources.store.identity import Ranking, load_ranking
from transforms.corpus import DOC
from transforms.frames import pl

SCATTER_BYTES = 32 << 20
BYTES_PER_BUCKET = 128 << 10
"""Rows are gathered until each bucket gets about this many at once, or SCATTER_BYTES in all."""


@dataclass(frozen=True)
class ShuffleFile:
    """One Arrow file of a spread table."""

    path: str
    rows: int
    bytes: int
    """In memory."""
    numbered: bool = False
    """Whether its documents still go by input number, not rank."""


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

    @property
    def ranking_path(self) -> str:
        return f"{self.prefix}/pieces.parquet"

    @property
    def ranking(self) -> Ranking:
        return load_ranking(self.folder, self.ranking_path)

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
    """Batch `i` of a scattered file belongs to bucket `i % count`."""

    scratch: Scratch
    chunks: Sequence[ShuffleFile]
    index: int = 0
    count: int = 1

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for chunk in self.chunks:
            with self.scratch.folder.open_arrow(chunk.path) as source:
                file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False))
                for index in range(self.index, file.num_record_batches, self.count):
                    if len(batch := file.get_batch(index)):
                        frame = pl.DataFrame(batch)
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
        return next(iter(self), None) is None


@dataclass(frozen=True)
class Partitioner:
    """Deals rows into `count` buckets: by the hash of a column, or else by each document's shard."""

    scratch: Scratch
    by: str | None
    count: int

    def buckets_of(self, frame: pl.DataFrame) -> NDArray[np.unsignedinteger]:
        if self.by:
            buckets = frame[self.by].hash().to_numpy() % np.uint64(self.count)
        else:
            buckets = self.scratch.ranking.shard_places(frame[DOC].to_numpy())
        # NumPy sorts narrow integers by radix, in linear time.
        return np.asarray(buckets, np.min_scalar_type(self.count))

    def batches(self, frames: Iterable[pl.DataFrame]) -> Iterator[pa.RecordBatch]:
        """A batch for each bucket in turn, as `StoredBucket` reads them."""
        for frame in gathered(filter(len, frames), min(SCATTER_BYTES, self.count * BYTES_PER_BUCKET)):
            buckets = self.buckets_of(frame)
            if (buckets[1:] < buckets[:-1]).any():
                frame = frame[np.argsort(buckets, kind="stable")]
            (batch,) = frame.to_arrow().combine_chunks().to_batches()
            sizes = np.bincount(buckets, minlength=self.count)
            for size, end in zip(sizes, sizes.cumsum(), strict=True):
                yield batch.slice(end - size, size)

    def buckets(self, dealt: Sequence[ShuffleFile]) -> list[StoredBucket]:
        return [StoredBucket(self.scratch, dealt, index, self.count) for index in range(self.count)]

    def scatter(self, given: tuple[str, Sequence[ShuffleFile]]) -> ShuffleFile | None:
        return self.scratch.write(given[0], self.batches(StoredBucket(self.scratch, given[1])))
