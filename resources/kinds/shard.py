"""Takes one shard through one step."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from resources.store.identity import doc_numbers
from resources.store.manifest import Manifest
from resources.store.store import decisions_path, rows_path
from resources.store.tables import TableWriter, read_table
from resources.tasks.blame import blaming
from resources.tasks.documents import write_documents
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.base import BatchTransform, Regrouper, Verdict
from transforms.corpus import DOC, CorpusFilter
from transforms.outcome import carry_out, follow_text


def transform_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: BatchTransform = setup.transform
    return _judge_shard(setup, task, transform.apply)


def apply_decisions(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: CorpusFilter = setup.transform
    decisions = read_table(setup.store.folder, decisions_path(setup.step.name, task.unit.shard))
    decided = decisions[DOC].to_numpy()

    def judge(batch: pa.Table, context: UnitContext) -> Verdict:
        docs = doc_numbers(batch, context.input_number)
        first, end = (np.searchsorted(decided, docs, side) for side in ("left", "right"))
        rows = pa.array(first, mask=first == end)
        return transform.apply(batch, decisions.take(rows), context)

    return _judge_shard(setup, task, judge)


def _judge_shard(
    setup: StepSetup, task: UnitTask, judge: Callable[[pa.Table, UnitContext], Verdict]
) -> Manifest:
    context, text_column = UnitContext(setup, task), setup.transform.text_column

    def outcome(batch: pa.Table) -> tuple[pa.Table, pa.Table]:
        verdict = follow_text(judge(batch, context), batch, text_column, context)
        return carry_out(verdict, batch, setup.schema, setup.step.name, text_column)

    outcomes = map(blaming(outcome), context.batches())
    with setup.store.transaction(task.unit) as transaction:
        write_documents(setup, task.unit, transaction, outcomes, context.manifest)
        return transaction.commit(context.finish())


def regroup_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    transform: Regrouper = setup.transform
    context = UnitContext(setup, task)
    with setup.store.transaction(task.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(setup.step.name, task.unit.shard)), setup.schema
        ) as rows:
            for table in transform.regroup(context.batches(), context):
                rows.write(table)
        rows.describe(context.manifest)
        return transaction.commit(context.finish())
