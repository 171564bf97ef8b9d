"""The workers' side of a corpus-wide step: keys, rounds, and each shard's decisions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from resources.digests import digest
from resources.manifest import Manifest
from resources.store import decisions_path, keys_path, stamps_path
from resources.tables import TableWriter
from resources.tasks.blame import blaming
from resources.tasks.job import Assignment, Job, Work
from resources.tasks.numbering import POSITION_BITS, POSITION_MASK, Ranking, doc_numbers
from resources.tasks.spreads import Chunk, Dealer, StoredBucket, to_batches, write_arrow
from resources.tasks.stamps import STAMPS, stamps_and_standing_decisions
from transforms.casts import as_array
from transforms.corpus import DOC, KEPT, CorpusFilter, CorpusTransform
from transforms.errors import did_you_mean
from transforms.frames import pl
from transforms.outcome import LEDGER

Callback = str | Callable[..., "pl.DataFrame"]
"""A function, or the name of a method, which is then called on the worker's own transform."""


def write_keys(job: Job, assignment: Assignment) -> Manifest:
    transform: CorpusTransform = job.transform
    work = Work(job, assignment)
    keys = blaming(lambda batch: transform.keys(batch, doc_numbers(batch, work.input_number), work))
    frames = map(keys, work.batches())
    with job.store.transaction(assignment.unit) as transaction:
        path = transaction.create(keys_path(job.step.name, assignment.unit.shard))
        work.manifest.rows_out, work.manifest.bytes_out = write_arrow(path, to_batches(frames), "lz4")
        checksums = transaction.checksums()
        work.manifest.digest = digest(checksums)
        return transaction.commit(work.finish(), checksums)


def _resolve(job: Job, callback: Callback) -> Callable[..., pl.DataFrame]:
    return getattr(job.transform, callback) if isinstance(callback, str) else callback


def reduce_bucket(job: Job, reduce: Callback, task: tuple[str, StoredBucket]) -> Chunk | None:
    name, bucket = task
    if bucket.is_empty():
        return None
    result = _resolve(job, reduce)(bucket)
    return bucket.scratch.write(name, to_batches([result] if isinstance(result, pl.DataFrame) else result))


def visit_shard(
    job: Job, look: Callback, dealer: Dealer, task: tuple[str, str, StoredBucket]
) -> Chunk | None:
    """The results are written straight into the dealer's buckets."""
    name, shard, bucket = task
    if bucket.is_empty():
        return None
    rows = bucket.collect().sort(DOC)
    wanted = rows[DOC].to_numpy()

    def results() -> Iterator[pl.DataFrame]:
        for batch in job.parent_batches(shard):
            docs = doc_numbers(batch, bucket.scratch.ranking.rank_of_source.__getitem__)
            start, end = np.searchsorted(wanted, [docs[0], docs[-1] + 1])
            if start < end:
                here = rows.slice(start, end - start)
                # In this order, the bulky results need not be moved again.
                here = here[np.argsort(dealer.buckets_of(here), kind="stable")]
                yield _resolve(job, look)(batch.take(np.searchsorted(docs, here[DOC].to_numpy())), here)

    return bucket.scratch.write(name, dealer.batches(results()))


def write_decisions(job: Job, task: tuple[Assignment, StoredBucket, StoredBucket, float]) -> Manifest:
    assignment, bucket, stamped, share_of_rounds = task
    step, shard = job.step.name, assignment.unit.shard
    transform: CorpusFilter = job.transform
    work = Work(job, assignment)
    ledger_fields = ("reason", "detail", "measure", "value", "kept_source", "kept_position")
    schema = pa.schema([(DOC, pa.int64()), *map(LEDGER.field, ledger_fields), *transform.decides().items()])
    stamps, decisions = stamps_and_standing_decisions(job, shard, stamped)
    if not bucket.is_empty():
        decisions.append(_in_lasting_terms(bucket.collect().to_arrow(), bucket.scratch.ranking, schema))
    with job.store.transaction(assignment.unit) as transaction:
        with TableWriter(transaction.create(stamps_path(step, shard)), STAMPS) as file:
            file.write(stamps)
        with TableWriter(transaction.create(decisions_path(step, shard)), schema) as file:
            if decisions:
                file.write(pa.concat_tables(table.cast(schema) for table in decisions).sort_by(DOC))
        work.manifest.rows_out, work.manifest.digest = file.rows, file.digest.hexdigest()
        work.manifest.seconds = share_of_rounds
        return transaction.commit(work.finish())


def _in_lasting_terms(decisions: pa.Table, ranking: Ranking, schema: pa.Schema) -> pa.Table:
    """Without ranks, which shift with every new input, a shard's decisions change only if they do."""
    columns: dict[str, Any] = dict(zip(decisions.schema.names, decisions.columns, strict=True))
    for name in sorted(columns.keys() - {KEPT, *schema.names}):
        hint = did_you_mean(name, [KEPT, *schema.names], "columns")
        raise ValueError(f"decide() returned the column '{name}', which adds() does not declare. {hint}")
    columns[DOC] = pa.array(ranking.numbered(decisions[DOC].to_numpy()))
    if len(pc.unique(columns[DOC])) < len(decisions):
        raise ValueError("decide() returned more than one row for a document")
    if KEPT in columns:
        columns["kept_source"] = ranking.sources.take(pc.shift_right(columns[KEPT], POSITION_BITS))
        columns["kept_position"] = pc.bit_wise_and(columns[KEPT], POSITION_MASK)
    arrays = [as_array(columns.get(c.name, pa.nulls(len(decisions))), c.type, c.name) for c in schema]
    return pa.table(arrays, schema=schema)
