"""The kind that works on one shard of its parent at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from resources.kinds.kind import Kind
from resources.planning.dependencies import FACT, OWN, Place, Product, Shape, all_shards, same_shard
from resources.store.manifest import Stage
from resources.tasks.blame import blaming
from resources.tasks.documents import Outcome, write_documents
from resources.tasks.driver import Driver, Tasks
from resources.tasks.setup import UnitContext
from transforms.base import Verdict
from transforms.merging import MEMBERS
from transforms.outcome import Chunker, carry_out, follow_text


@dataclass(frozen=True)
class ShardKind(Kind):
    work: Callable[[UnitContext], None]
    gives: Product
    finish: Callable[[Driver, Tasks], None] | None = None
    """What it does once all shards are done, such as listing their files."""

    def shape(self, place: Place) -> Shape:
        united = {"schema": FACT} if len(place.parents) > 1 else {}
        stages = {Stage.SHARD: OWN | same_shard(*place.parents) | united}
        if self.finish:
            stages[Stage.WHOLE] = OWN | all_shards((place.name, Stage.SHARD)) | {"output": FACT}
        return Shape(self.gives, stages)

    def run(self, driver: Driver, stage: Stage, tasks: Tasks) -> None:
        self.finish(driver, tasks) if self.finish and stage is Stage.WHOLE else driver.run(self.work, tasks)


def transform_shard(context: UnitContext) -> None:
    judge_shard(context, lambda batch: context.transform.apply(batch, context))


def judge_shard(context: UnitContext, judge: Callable[[pa.Table], Verdict]) -> None:
    if context.transform.splits:
        return _split_shard(context, judge)

    def outcome(batch: pa.Table) -> Outcome:
        verdict = judge(batch)
        # A merged text is a new document, not a change to its first member.
        if MEMBERS not in verdict.columns:
            verdict = follow_text(verdict, batch, context.transform.text_column, context)
        return carry_out(verdict, batch, context.setup.schema, context.step, context.transform.text_column)

    return write_documents(context, map(blaming(outcome), context.batches()))


def _split_shard(context: UnitContext, judge: Callable[[pa.Table], Verdict]) -> None:
    chunker = Chunker(context.setup.schema, context.step, context.transform.text_column)

    def outcome(batch: pa.Table) -> Outcome:
        verdict = judge(batch)
        rows, ledger = chunker.carry_out(verdict, batch)
        # From the verdict and not the result, so that the row balance can fail.
        context.manifest.added += int(np.maximum(np.asarray(verdict.rows, np.int64) - 1, 0).sum())
        return rows, ledger

    write_documents(context, map(blaming(outcome), context.batches()))


def regroup_shard(context: UnitContext) -> None:
    with context.table() as rows:
        for table in context.transform.regroup(context.batches(), context):
            rows.write(table)
    rows.describe(context.manifest)
