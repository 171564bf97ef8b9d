"""The kind that works on one shard of its parent at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from resources.kinds.kind import Driver, Kind, Results, Tasks
from resources.planning.dependencies import (
    FACT,
    OWN,
    Product,
    Shape,
    all_shards,
    same_shard,
)
from resources.store.layout import rows_path
from resources.store.manifest import Manifest, Stage
from resources.store.tables import TableWriter
from resources.store.transaction import Transaction
from resources.tasks.blame import blaming
from resources.tasks.documents import write_documents
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.base import BatchTransform, Regrouper, Verdict
from transforms.outcome import carry_out, follow_text


@dataclass(frozen=True)
class ShardKind(Kind):
    work: Callable[[StepSetup, UnitTask], Manifest]
    gives: Product
    finish: Callable[[Driver, UnitTask], Results] | None = None
    """What it does once all shards are done, such as listing their files."""

    def shape(self, name: str, ancestors: Sequence[str]) -> Shape:
        last = (
            {Stage.WHOLE: OWN | {"corpus": all_shards((name, Stage.SHARD)), "output": FACT}}
            if self.finish
            else {}
        )
        return Shape(self.gives, {Stage.SHARD: OWN | {"input": same_shard(ancestors[-1])}} | last)

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> Results:
        if stage is Stage.WHOLE and self.finish:
            return self.finish(driver, *tasks.values())
        return driver.run(self.work, tasks)


def transform_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: BatchTransform = setup.transform
    return judge_shard(setup, task, transform.apply)


def judge_shard(
    setup: StepSetup, task: UnitTask, judge: Callable[[pa.Table, UnitContext], Verdict]
) -> Manifest:
    context, text_column = UnitContext(setup, task), setup.transform.text_column

    def outcome(batch: pa.Table) -> tuple[pa.Table, pa.Table]:
        verdict = follow_text(judge(batch, context), batch, text_column, context)
        return carry_out(verdict, batch, setup.schema, setup.step.name, text_column)

    outcomes = map(blaming(outcome), context.batches())
    with Transaction(setup.store, task.unit) as transaction:
        write_documents(setup, task.unit, transaction, outcomes, context.manifest)
        return transaction.commit(context.finish())


def regroup_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: Regrouper = setup.transform
    context = UnitContext(setup, task)
    with Transaction(setup.store, task.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(setup.step.name, task.unit.shard)), setup.schema
        ) as rows:
            for table in transform.regroup(context.batches(), context):
                rows.write(table)
        rows.describe(context.manifest)
        return transaction.commit(context.finish())
