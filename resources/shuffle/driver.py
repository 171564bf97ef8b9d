"""The driver's side of a corpus-wide step. It sees file names and sizes, never rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import count
from math import ceil
from typing import Any, cast
from uuid import uuid4

import pyarrow.parquet as pq

from resources.digests import digest
from resources.inputs.placement import USUAL_SHARD_SIZE
from resources.runtimes.base import Task
from resources.shuffle.partitioner import Dealt, Partitioner, Scratch, ShuffleFile, StoredBucket, StoredTable
from resources.shuffle.settled import Carryover, ShardState, digest_groups, recall_shard, unsettled
from resources.shuffle.tasks import Callback, reduce_bucket, sort_chunk, visit_shard
from resources.shuffle.updates import TIE, Search
from resources.store.identity import pieces_table
from resources.store.layout import TEMPORARY, keys_path, ties_path
from resources.store.manifest import Stage
from resources.tasks.driver import Driver
from transforms.corpus import BUCKET, DOC, CorpusTransform, PartitionedTable
from transforms.frames import pl

SMALLEST_BUCKET_BYTES, LARGEST_BUCKET_BYTES = 64 << 10, 128 << 20
"""Between these, a bucket is about as large as a shard."""
MOST_CHANGED_KEYS = 40_000_000
"""Each worker holds their hashes. An update with more, or with over half of all keys, shuffles everything."""

Ways = dict[int, list[ShuffleFile]]


@contextmanager
def open_rounds(driver: Driver, changed: Collection[str] | None = None) -> Iterator["Rounds"]:
    """`changed` names the shards that differ from those of the stored decisions, if these are whole."""
    shape = driver.setup.step.shape
    scratch = Scratch(driver.setup.store.folder, f"{TEMPORARY}/{uuid4().hex}", shape.packing)
    try:
        with scratch.folder.staging(scratch.prefix) as staged:
            pq.write_table(pieces_table(driver.plan.catalog, shape.readers, shape.reference), staged)
            scratch.folder.publish(staged, scratch.ranking_path, durable=False)
        yield Rounds(driver, scratch, changed)
    finally:
        scratch.folder.clear(scratch.prefix)


class Rounds:
    """The `Corpus` that a transform's `decide` is given."""

    def __init__(self, driver: Driver, scratch: Scratch, changed: Collection[str] | None = None) -> None:
        self.scratch, self.digested, self._names = scratch, StoredTable([]), map(str, count())
        self._driver, self._setup, self._step = driver, driver.setup, driver.setup.step.name
        self._bucket_bytes = min(
            max(driver.shard_size or USUAL_SHARD_SIZE, SMALLEST_BUCKET_BYTES), LARGEST_BUCKET_BYTES
        )
        self._keys = driver.plan.results(self._step, Stage.KEYS)
        self._files = {
            shard: ShuffleFile(keys_path(self._step, shard), made.rows_out, made.bytes_out, True)
            for shard, made in self._keys.items()
        }
        self.keys = StoredTable([file for file in self._files.values() if file.rows])
        self.reached = set(self._keys)
        """The shards whose decisions may have changed."""
        self._changed, self._has_settled = changed, False
        self._search: Search | None = None
        self._affected_ties: ShuffleFile | None = None

    def decide(self) -> PartitionedTable:
        return cast(CorpusTransform, self._setup.step.transform).decide(self)

    def affected(self, by: str) -> StoredTable:
        search = self._search = Search(self.scratch, self._step, by)
        changed = sorted(self._changed or ())
        new = StoredTable([file for shard in changed if (file := self._files[shard]).rows])
        if not changed or new.rows > min(self.keys.rows // 2, MOST_CHANGED_KEYS):
            return self.keys
        self.reached = set(changed)
        others = {
            file: shard for shard, file in self._files.items() if file.rows and shard not in self.reached
        }
        portions = [{others[file]: file for file in files} for files in self._portions([*others])]

        def over(function: Callable[[Any], Any], tasks: Iterable[tuple[Any, ...]]) -> list[Any]:
            return self._driver.map(function, [(next(self._names), *task) for task in tasks])

        decided = self._driver.plan.results(self._step, Stage.DECISIONS)
        found = over(search.earlier_ties, [([shard],) for shard in changed if shard in decided])
        for new_keys in over(search.gather, [(by, new.chunks)] if new.rows else []):
            found += over(partial(search.ties_met, new_keys), zip(portions))
        if not any(found):
            return new
        (self._affected_ties,) = over(search.gather, [(TIE, [*filter(None, found)])])
        assert self._affected_ties
        tied = over(partial(search.keys_tied, self._affected_ties), zip(portions))
        self.reached.update(shard for _, shards in tied for shard in shards)
        return StoredTable([*new.chunks, *(file for file, _ in tied if file)])

    def carryover(self, shard: str, digested: StoredBucket) -> Carryover:
        ties = None if shard in (self._changed or ()) else self._affected_ties
        return Carryover(digested, self._files[shard], self._search, not self._has_settled, ties)

    def collect(self, table: PartitionedTable) -> "pl.DataFrame":
        return StoredBucket(self.scratch, _stored(table).chunks).collect()

    def deal(
        self, work: Callable[..., tuple[Dealt, Any]], shards: Sequence[str], count: int
    ) -> tuple[AbstractContextManager[list[StoredBucket]], list[Any]]:
        """`work(partitioner, (name, shard))` deals rows that have a `BUCKET`, and says something more."""
        into = Partitioner(self.scratch, BUCKET, count, count).next_pass(len(shards))
        results = self._driver.map(partial(work, into), [(next(self._names), shard) for shard in shards])
        return self._passes(into, _joined(dealt for dealt, _ in results)), [more for _, more in results]

    def fits_one_bucket(self, table: PartitionedTable) -> bool:
        return _stored(table).bytes <= self._bucket_bytes

    def group(self, table: PartitionedTable, by: str, reduce: Callable[..., Any]) -> StoredTable:
        if not table.rows:
            return StoredTable([])
        with self._buckets(table, by, -(-_stored(table).bytes // self._bucket_bytes)) as buckets:
            return self._reduce(buckets, reduce)

    def _reduce(self, buckets: Sequence[StoredBucket], reduce: Callable[..., Any]) -> StoredTable:
        tasks = [(next(self._names), bucket) for bucket in buckets if bucket.chunks]
        return self._round(partial(reduce_bucket, self._setup, self._callback(reduce)), tasks)

    def settle(
        self, table: PartitionedTable, by: str, look: Callable[..., Any], reduce: Callable[..., Any]
    ) -> StoredTable:
        self._has_settled = True
        if not table.rows:
            return StoredTable([])
        states = self._shard_states()
        with self.by_shard(table) as buckets:
            tasks = [(next(self._names), shard, states[shard], bucket) for shard, bucket in _filled(buckets)]
            recalled = self._round(partial(recall_shard, self._setup), tasks)
        self.digested = self.group(recalled, by, partial(digest_groups, by))
        if not (undecided := self.group(self.digested, by, unsettled)).rows:
            return StoredTable([])
        count = self._buckets_for_documents(undecided.rows)
        with self._passes(*self._visit(undecided, look, by, count)) as buckets:
            return self._reduce(buckets, reduce)

    def visit(self, table: PartitionedTable, look: Callable[..., Any]) -> StoredTable:
        return StoredTable(self._visit(table, look, DOC, 1)[1][0] if table.rows else [])

    def _visit(
        self, table: PartitionedTable, look: Callable[..., Any], by: str, count: int
    ) -> tuple[Partitioner, Ways]:
        with self.by_shard(table) as buckets:
            visits = [(next(self._names), shard, bucket) for shard, bucket in _filled(buckets)]
            into = Partitioner(self.scratch, by, count, count).next_pass(len(visits))
            visit = partial(visit_shard, self._setup, self._callback(look), into)
            return into, _joined(self._driver.map(visit, visits))

    def _buckets_for_documents(self, documents: int) -> int:
        """What a visit says of a document is taken to weigh as much as an average one's text and keys."""
        keys = self._keys.values()
        share = documents / sum(manifest.rows_in for manifest in keys)
        return ceil(share * sum(m.bytes_in + m.bytes_out for m in keys) / self._bucket_bytes)

    def _shard_states(self) -> dict[str, ShardState]:
        decided = self._driver.plan.results(self._step, Stage.DECISIONS)
        kept = {shard for shard, m in decided.items() if ties_path(self._step, shard) in m.files}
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

    def _buckets(
        self, table: PartitionedTable, by: str | None, count: int
    ) -> AbstractContextManager[list[StoredBucket]]:
        chunks = [*_stored(table).chunks]
        if count == 1 or not chunks:
            return nullcontext([StoredBucket(self.scratch, chunks)] * count)
        return self._passes(*self._pass(Partitioner(self.scratch, by, count, count), {0: chunks}))

    @contextmanager
    def _passes(self, last: Partitioner, ways: Ways) -> Iterator[list[StoredBucket]]:
        """Deals on until each way is one bucket. The files of a pass go as soon as they have been read."""
        while last.width > 1 and ways:
            spent, (last, ways) = ways, self._pass(last, ways)
            self._delete(spent)
        yield [StoredBucket(self.scratch, ways.get(bucket, [])) for bucket in range(last.count)]
        self._delete(ways)

    def _pass(self, last: Partitioner, ways: Ways) -> tuple[Partitioner, Ways]:
        tasks = [(next(self._names), some) for chunks in ways.values() for some in self._portions(chunks)]
        partitioner = last.next_pass(len(tasks) / len(ways))
        return partitioner, _joined(self._driver.map(partitioner.scatter, tasks))

    def _delete(self, ways: Ways) -> None:
        self.scratch.folder.delete({chunk.path for chunks in ways.values() for chunk in chunks})

    def _portions(self, chunks: Sequence[ShuffleFile]) -> list[list[ShuffleFile]]:
        """Small chunks are dealt together, which makes fewer files to read from."""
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


def _filled(buckets: dict[str, StoredBucket]) -> list[tuple[str, StoredBucket]]:
    return [(shard, bucket) for shard, bucket in buckets.items() if bucket.chunks]


def _joined(files: Iterable[Dealt]) -> Ways:
    ways: Ways = defaultdict(list)
    for file in files:
        for way, chunk in file.items():
            ways[way].append(chunk)
    return ways
