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
from resources.executors.base import Failure, Task
from resources.manifest import Stage
from resources.plan import Plan
from resources.store import TEMPORARY, keys_path
from resources.tasks.job import Job
from resources.tasks.numbering import pieces_table
from resources.tasks.rounds import Callback, reduce_bucket, visit_shard
from resources.tasks.spreads import Chunk, Dealer, Scratch, StoredBucket, StoredSpread, scatter
from resources.tasks.stamps import ShardState, recall_shard, stamp_groups, unsettled
from resources.tasks.summaries import sort_chunk
from resources.workers import Workers
from transforms.corpus import Spread

SMALLEST_BUCKET_BYTES = 64 << 10


class RoundFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@contextmanager
def open_rounds(job: Job, plan: Plan, workers: Workers, shard_size: int) -> Iterator["Rounds"]:
    scratch = Scratch(job.store.folder, f"{TEMPORARY}/{uuid4().hex}")
    try:
        with scratch.folder.staging(scratch.prefix) as staged:
            pq.write_table(pieces_table(plan.catalog, list(plan.shards)), staged)
            scratch.folder.publish(staged, scratch.ranking_path, durable=False)
        yield Rounds(job, workers, scratch, plan, max(shard_size, SMALLEST_BUCKET_BYTES))
    finally:
        scratch.folder.clear(scratch.prefix)


class Rounds:
    """The `Corpus` that a transform's `decide` is given. A bucket is about as large as a shard."""

    def __init__(self, job: Job, workers: Workers, scratch: Scratch, plan: Plan, bucket_bytes: int) -> None:
        self.scratch, self.stamped = scratch, StoredSpread([])
        self._plan, keys = plan, plan.results(job.step, Stage.KEYS)
        self.keys = StoredSpread(
            [
                Chunk(keys_path(job.step.name, s), m.rows_out, m.bytes_out, True)
                for s, m in keys.items()
                if m.rows_out
            ]
        )
        self._job, self._workers, self._shards, self._bucket_bytes = job, workers, list(keys), bucket_bytes
        self._names = map(str, count())

    def fits_one_bucket(self, table: Spread) -> bool:
        return _stored(table).bytes <= self._bucket_bytes

    def group(self, table: Spread, by: str, reduce: Callable[..., Any]) -> StoredSpread:
        if not table.rows:
            return StoredSpread([])
        with self._buckets(table, by, -(-_stored(table).bytes // self._bucket_bytes)) as buckets:
            return self._reduce(buckets, reduce)

    def _reduce(self, buckets: Sequence[StoredBucket], reduce: Callable[..., Any]) -> StoredSpread:
        tasks = [(next(self._names), bucket) for bucket in buckets]
        return self._round(partial(reduce_bucket, self._job, self._callback(reduce)), tasks)

    def settle(
        self, table: Spread, by: str, look: Callable[..., Any], reduce: Callable[..., Any]
    ) -> StoredSpread:
        if not table.rows:
            return StoredSpread([])
        states = self._shard_states()
        with self.by_shard(table) as buckets:
            tasks = [(next(self._names), shard, states[shard], bucket) for shard, bucket in buckets.items()]
            recalled = self._round(partial(recall_shard, self._job), tasks)
        self.stamped = self.group(recalled, by, partial(stamp_groups, by))
        if not (undecided := self.group(self.stamped, by, unsettled)).rows:
            return StoredSpread([])
        dealer = Dealer(self.scratch, by, self._buckets_for_documents(undecided.rows))
        with self.by_shard(undecided) as buckets:
            visits = [(next(self._names), shard, bucket) for shard, bucket in buckets.items()]
            seen = self._round(partial(visit_shard, self._job, self._callback(look), dealer), visits)
        return self._reduce(dealer.buckets(seen.chunks), reduce)

    def _buckets_for_documents(self, documents: int) -> int:
        """What a visit says of a document is taken to weigh as much as an average one's text and keys."""
        keys = self._plan.results(self._job.step, Stage.KEYS).values()
        share = documents / sum(manifest.rows_in for manifest in keys)
        return ceil(share * sum(m.bytes_in + m.bytes_out for m in keys) / self._bucket_bytes)

    def _shard_states(self) -> dict[str, ShardState]:
        keys, decided = (self._plan.results(self._job.step, stage) for stage in (Stage.KEYS, Stage.DECISIONS))
        return {
            shard: ShardState(int(digest([made.fingerprint, made.digest])[:16], 16), shard in decided)
            for shard, made in keys.items()
        }

    @contextmanager
    def by_shard(self, table: Spread) -> Iterator[dict[str, StoredBucket]]:
        with self._buckets(table, None, len(self._shards)) as buckets:
            yield dict(zip(self._shards, buckets, strict=True))

    def sorted_runs(self, table: Spread) -> Sequence[Chunk]:
        chunks = _stored(table).chunks
        tasks = [(next(self._names), chunk) for chunk in chunks]
        return self._round(partial(sort_chunk, self._job, self.scratch, len(chunks)), tasks).chunks

    @contextmanager
    def _buckets(self, table: Spread, by: str | None, count: int) -> Iterator[list[StoredBucket]]:
        if count == 1 or not table.rows:
            yield [StoredBucket(self.scratch, _stored(table).chunks)] * count
            return
        tasks = [(next(self._names), chunks) for chunks in self._portions(_stored(table).chunks)]
        dealer = Dealer(self.scratch, by, count)
        scattered = self._round(partial(scatter, dealer), tasks).chunks
        yield dealer.buckets(scattered)
        self.scratch.folder.delete(chunk.path for chunk in scattered)

    def _portions(self, chunks: Sequence[Chunk]) -> list[list[Chunk]]:
        """Every bucket opens every scattered file, so small chunks are scattered together."""
        portions: list[list[Chunk]] = []
        size = self._bucket_bytes
        for chunk in chunks:
            if size >= self._bucket_bytes:
                portions.append([])
                size = 0
            portions[-1].append(chunk)
            size += chunk.bytes
        return portions

    def _round(self, function: Callable[[Task], Chunk | None], tasks: Sequence[Task]) -> StoredSpread:
        step = self._job.step
        results = dict(self._workers.run(step, function, dict(enumerate(tasks)), step.nodes[0].name))
        for result in results.values():
            if isinstance(result, Failure):
                raise RoundFailed(result)
        return StoredSpread([chunk for _, chunk in sorted(results.items()) if isinstance(chunk, Chunk)])

    def _callback(self, function: Callable[..., Any]) -> Callback:
        is_method = getattr(function, "__self__", None) is self._job.step.transform
        return function.__name__ if is_method else function


def _stored(table: Spread) -> StoredSpread:
    return cast(StoredSpread, table)
