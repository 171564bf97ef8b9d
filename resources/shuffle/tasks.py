"""The workers' side of a corpus-wide step: keys, rounds, and each shard's decisions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from resources.digests import digest
from resources.shuffle.partitioner import Partitioner, ShuffleFile, StoredBucket, to_batches, write_arrow
from resources.shuffle.settled import GROUP_DIGESTS, digests_and_standing_decisions
from resources.store.identity import POSITION_BITS, POSITION_MASK, Ranking, doc_numbers
from resources.store.manifest import Manifest
from resources.store.store import decisions_path, group_digests_path, keys_path
from resources.store.tables import TableWriter
from resources.tasks.blame import blaming
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.casts import as_array
from transforms.corpus import DOC, KEPT, CorpusFilter, CorpusTransform
from transforms.errors import did_you_mean
from transforms.frames import pl
from transforms.outcome import LEDGER

Callback = str | Callable[..., "pl.DataFrame"]
"""A function, or the name of a method, which is then called on the worker's own transform."""


def write_keys(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: CorpusTransform = setup.transform
    context = UnitContext(setup, task)
    keys = blaming(lambda batch: transform.keys(batch, doc_numbers(batch, context.input_number), context))
    frames = map(keys, context.batches())
    with setup.store.transaction(task.unit) as transaction:
        path = transaction.create(keys_path(setup.step.name, task.unit.shard))
        context.manifest.rows_out, context.manifest.bytes_out = write_arrow(path, to_batches(frames), "lz4")
        checksums = transaction.checksums()
        context.manifest.digest = digest(checksums)
        return transaction.commit(context.finish(), checksums)


def _resolve(setup: StepSetup, callback: Callback) -> Callable[..., pl.DataFrame]:
    return getattr(setup.transform, callback) if isinstance(callback, str) else callback


def reduce_bucket(setup: StepSetup, reduce: Callback, given: tuple[str, StoredBucket]) -> ShuffleFile | None:
    name, bucket = given
    if bucket.is_empty():
        return None
    result = _resolve(setup, reduce)(bucket)
    return bucket.scratch.write(name, to_batches([result] if isinstance(result, pl.DataFrame) else result))


def visit_shard(
    setup: StepSetup, look: Callback, partitioner: Partitioner, given: tuple[str, str, StoredBucket]
) -> ShuffleFile | None:
    """The results are written straight into the partitioner's buckets."""
    name, shard, bucket = given
    if bucket.is_empty():
        return None
    rows = bucket.collect().sort(DOC)
    wanted = rows[DOC].to_numpy()

    def results() -> Iterator[pl.DataFrame]:
        for batch in setup.parent_batches(shard):
            docs = doc_numbers(batch, bucket.scratch.ranking.rank_of_source.__getitem__)
            start, end = np.searchsorted(wanted, [docs[0], docs[-1] + 1])
            if start < end:
                here = rows.slice(start, end - start)
                # In this order, the bulky results need not be moved again.
                here = here[np.argsort(partitioner.buckets_of(here), kind="stable")]
                yield _resolve(setup, look)(batch.take(np.searchsorted(docs, here[DOC].to_numpy())), here)

    return bucket.scratch.write(name, partitioner.batches(results()))


def write_decisions(setup: StepSetup, given: tuple[UnitTask, StoredBucket, StoredBucket, float]) -> Manifest:
    task, bucket, digested, share_of_rounds = given
    step, shard = setup.step.name, task.unit.shard
    transform: CorpusFilter = setup.transform
    context = UnitContext(setup, task)
    ledger_fields = ("reason", "detail", "measure", "value", "kept_source", "kept_position")
    schema = pa.schema([(DOC, pa.int64()), *map(LEDGER.field, ledger_fields), *transform.decides().items()])
    digests, decisions = digests_and_standing_decisions(setup, shard, digested)
    if not bucket.is_empty():
        decisions.append(_in_lasting_terms(bucket.collect().to_arrow(), bucket.scratch.ranking, schema))
    with setup.store.transaction(task.unit) as transaction:
        with TableWriter(transaction.create(group_digests_path(step, shard)), GROUP_DIGESTS) as file:
            file.write(digests)
        with TableWriter(transaction.create(decisions_path(step, shard)), schema) as file:
            if decisions:
                file.write(pa.concat_tables(table.cast(schema) for table in decisions).sort_by(DOC))
        context.manifest.rows_out, context.manifest.digest = file.rows, file.digest.hexdigest()
        context.manifest.seconds = share_of_rounds
        return transaction.commit(context.finish())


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
