"""The driver's side of a corpus-wide step. It sees file names and sizes, never rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from math import ceil
from typing import Any, cast
from uuid import uuid4

import pyarrow.parquet as pq

from resources.digests import digest
from resources.runtimes.base import Task
from resources.shuffle.partitioner import Partitioner, Scratch, ShuffleFile, StoredBucket, StoredTable
from resources.shuffle.settled import ShardState, digest_groups, recall_shard, unsettled
from resources.shuffle.tasks import Callback, reduce_bucket, sort_chunk, visit_shard
from resources.store.identity import pieces_table
from resources.store.layout import TEMPORARY, group_digests_path, keys_path
from resources.store.manifest import Stage
from resources.tasks.driver import Driver
from transforms.corpus import DOC, CorpusTransform, PartitionedTable

SMALLEST_BUCKET_BYTES = 64 << 10


@contextmanager
def open_rounds(driver: Driver) -> Iterator["Rounds"]:
    scratch = Scratch(driver.setup.store.folder, f"{TEMPORARY}/{uuid4().hex}")
    try:
        with scratch.folder.staging(scratch.prefix) as staged:
            pq.write_table(pieces_table(driver.plan.catalog), staged)
            scratch.folder.publish(staged, scratch.ranking_path, durable=False)
        yield Rounds(driver, scratch)
    finally:
        scratch.folder.clear(scratch.prefix)


class Rounds:
    """The `Corpus` that a transform's `decide` is given. A bucket is about as large as a shard."""

    def __init__(self, driver: Driver, scratch: Scratch) -> None:
        self.scratch, self.digested, self._names = scratch, StoredTable([]), map(str, count())
        self._driver, self._setup, self._step = driver, driver.setup, driver.setup.step.name
        self._bucket_bytes = max(driver.shard_size, SMALLEST_BUCKET_BYTES)
        self._keys = driver.plan.results(self._step, Stage.KEYS)
        files = (
            ShuffleFile(keys_path(self._step, s), m.rows_out, m.bytes_out, True)
            for s, m in self._keys.items()
        )
        self.keys = StoredTable([file for file in files if file.rows])

    def decide(self) -> PartitionedTable:
        return cast(CorpusTransform, self._setup.step.transform).decide(self)

    def fits_one_bucket(self, table: PartitionedTable) -> bool:
        return _stored(table).bytes <= self._bucket_bytes

    def group(self, table: PartitionedTable, by: str, reduce: Callable[..., Any]) -> StoredTable:
        if not table.rows:
            return StoredTable([])
        with self._buckets(table, by, -(-_stored(table).bytes // self._bucket_bytes)) as buckets:
            return self._reduce(buckets, reduce)

    def _reduce(self, buckets: Sequence[StoredBucket], reduce: Callable[..., Any]) -> StoredTable:
        tasks = [(next(self._names), bucket) for bucket in buckets]
        return self._round(partial(reduce_bucket, self._setup, self._callback(reduce)), tasks)

    def settle(
        self, table: PartitionedTable, by: str, look: Callable[..., Any], reduce: Callable[..., Any]
    ) -> StoredTable:
        if not table.rows:
            return StoredTable([])
        states = self._shard_states()
        with self.by_shard(table) as buckets:
            tasks = [(next(self._names), shard, states[shard], bucket) for shard, bucket in buckets.items()]
            recalled = self._round(partial(recall_shard, self._setup), tasks)
        self.digested = self.group(recalled, by, partial(digest_groups, by))
        if not (undecided := self.group(self.digested, by, unsettled)).rows:
            return StoredTable([])
        partitioner = Partitioner(self.scratch, by, self._buckets_for_documents(undecided.rows))
        return self._reduce(partitioner.buckets(self._visit(undecided, look, partitioner).chunks), reduce)

    def visit(self, table: PartitionedTable, look: Callable[..., Any]) -> StoredTable:
        return self._visit(table, look, Partitioner(self.scratch, DOC, 1)) if table.rows else StoredTable([])

    def _visit(self, table: PartitionedTable, look: Callable[..., Any], into: Partitioner) -> StoredTable:
        with self.by_shard(table) as buckets:
            visits = [(next(self._names), shard, bucket) for shard, bucket in buckets.items()]
            return self._round(partial(visit_shard, self._setup, self._callback(look), into), visits)

    def _buckets_for_documents(self, documents: int) -> int:
        """What a visit says of a document is taken to weigh as much as an average one's text and keys."""
        keys = self._keys.values()
        share = documents / sum(manifest.rows_in for manifest in keys)
        return ceil(share * sum(m.bytes_in + m.bytes_out for m in keys) / self._bucket_bytes)

    def _shard_states(self) -> dict[str, ShardState]:
        decided = self._driver.plan.results(self._step, Stage.DECISIONS)
        kept = {shard for shard, m in decided.items() if group_digests_path(self._step, shard) in m.files}
        return {
            shard: ShardState(int(digest([made.fingerprint, made.digest])[:16], 16), shard in kept)
            for shard, made in self._keys.items()
        }

    @contextmanager
    def by_shard(self, table: PartitionedTable) -> Iterator[dict[str, StoredBucket]]:
        """A shard that holds only later parts of a malformed input has no bucket of its own."""
        names = self.scratch.ranking.shards
        with self._buckets(table, None, len(names)) as buckets:
            own = dict(zip(names, buckets, strict=True))
            yield {shard: own.get(shard, StoredBucket(self.scratch, [])) for shard in self._keys}

    def sorted_runs(self, table: PartitionedTable) -> Sequence[ShuffleFile]:
        chunks = _stored(table).chunks
        tasks = [(next(self._names), chunk) for chunk in chunks]
        return self._round(partial(sort_chunk, self._setup, self.scratch, len(chunks)), tasks).chunks

    @contextmanager
    def _buckets(self, table: PartitionedTable, by: str | None, count: int) -> Iterator[list[StoredBucket]]:
        if count == 1 or not table.rows:
            yield [StoredBucket(self.scratch, _stored(table).chunks)] * count
            return
        tasks = [(next(self._names), chunks) for chunks in self._portions(_stored(table).chunks)]
        partitioner = Partitioner(self.scratch, by, count)
        scattered = self._round(partitioner.scatter, tasks).chunks
        yield partitioner.buckets(scattered)
        self.scratch.folder.delete(chunk.path for chunk in scattered)

    def _portions(self, chunks: Sequence[ShuffleFile]) -> list[list[ShuffleFile]]:
        """Every bucket opens every scattered file, so small chunks are scattered together."""
        portions: list[list[ShuffleFile]] = []
        size = self._bucket_bytes
        for chunk in chunks:
            if size >= self._bucket_bytes:
                portions.append([])
                size = 0
            portions[-1].append(chunk)
            size += chunk.bytes
        return portions

    def _round(self, function: Callable[[Task], ShuffleFile | None], tasks: list[Task]) -> StoredTable:
        return StoredTable([*filter(None, self._driver.map(function, tasks))])

    def _callback(self, function: Callable[..., Any]) -> Callback:
        is_method = getattr(function, "__self__", None) is self._setup.step.transform
        return function.__name__ if is_method else function


def _stored(table: PartitionedTable) -> StoredTable:
    return cast(StoredTable, table)
