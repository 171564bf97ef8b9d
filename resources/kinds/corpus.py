"""The kind that decides about each document in view of the keys of all shards."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from resources.kinds.kind import Driver, Kind, Results, Tasks
from resources.kinds.shard import judge_shard
from resources.planning.dependencies import (
    OWN,
    Product,
    Shape,
    all_shards,
    same_shard,
)
from resources.shuffle.driver import open_rounds
from resources.shuffle.partitioner import StoredBucket
from resources.shuffle.settled import GROUP_DIGESTS, digests_and_standing_decisions
from resources.shuffle.tasks import write_keys
from resources.store.identity import POSITION_BITS, POSITION_MASK, Ranking, doc_numbers
from resources.store.layout import decisions_path, group_digests_path
from resources.store.manifest import Manifest, Stage
from resources.store.tables import TableWriter, read_table
from resources.store.transaction import Transaction
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.base import Verdict
from transforms.casts import as_array
from transforms.corpus import DOC, KEPT, CorpusFilter
from transforms.errors import did_you_mean
from transforms.outcome import LEDGER


class CorpusKind(Kind):
    def shape(self, name: str, ancestors: Sequence[str]) -> Shape:
        own = OWN | {"input": same_shard(ancestors[-1])}
        stages = {
            Stage.KEYS: own,
            Stage.DECISIONS: own | {"corpus": all_shards((ancestors[-1], Stage.SHARD), (name, Stage.KEYS))},
            Stage.SHARD: own | {"decisions": same_shard(name, Stage.DECISIONS)},
        }
        return Shape(Product.DOCUMENTS, stages)

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> Results:
        start = time.perf_counter()
        if stage is not Stage.DECISIONS:
            return driver.run(write_keys if stage is Stage.KEYS else apply_decisions, tasks)
        with (
            open_rounds(driver.setup, driver.plan, driver.workers, driver.shard_size) as rounds,
            rounds.by_shard(rounds.decide()) as decided,
            rounds.by_shard(rounds.digested) as digested,
        ):
            share = (time.perf_counter() - start) / len(decided)
            given = {u: (task, decided[u.shard], digested[u.shard], share) for u, task in tasks.items()}
            return driver.run(write_decisions, given)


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
    with Transaction(setup.store, task.unit) as transaction:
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


def apply_decisions(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: CorpusFilter = setup.transform
    decisions = read_table(setup.store.folder, decisions_path(setup.step.name, task.unit.shard))
    decided = decisions[DOC].to_numpy()

    def judge(batch: pa.Table, context: UnitContext) -> Verdict:
        docs = doc_numbers(batch, context.input_number)
        first, end = (np.searchsorted(decided, docs, side) for side in ("left", "right"))
        rows = pa.array(first, mask=first == end)
        return transform.apply(batch, decisions.take(rows), context)

    return judge_shard(setup, task, judge)
