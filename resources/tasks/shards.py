"""Takes one shard through one step."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from resources.manifest import Manifest
from resources.store import decisions_path, rows_path
from resources.tables import TableWriter, read_table
from resources.tasks.blame import blaming
from resources.tasks.documents import write_documents
from resources.tasks.job import Assignment, Job, Work
from resources.tasks.numbering import doc_numbers
from transforms.base import BatchTransform, Regrouper, Verdict
from transforms.corpus import DOC, CorpusFilter
from transforms.outcome import carry_out, follow_text


def transform_shard(job: Job, assignment: Assignment) -> Manifest:
    transform: BatchTransform = job.transform
    return _judge_shard(job, assignment, transform.apply)


def apply_decisions(job: Job, assignment: Assignment) -> Manifest:
    transform: CorpusFilter = job.transform
    decisions = read_table(job.store.folder, decisions_path(job.step.name, assignment.unit.shard))
    decided = decisions[DOC].to_numpy()

    def judge(batch: pa.Table, work: Work) -> Verdict:
        docs = doc_numbers(batch, work.input_number)
        first, end = (np.searchsorted(decided, docs, side) for side in ("left", "right"))
        rows = pa.array(first, mask=first == end)
        return transform.apply(batch, decisions.take(rows), work)

    return _judge_shard(job, assignment, judge)


def _judge_shard(job: Job, assignment: Assignment, judge: Callable[[pa.Table, Work], Verdict]) -> Manifest:
    work, text_column = Work(job, assignment), job.transform.text_column

    def outcome(batch: pa.Table) -> tuple[pa.Table, pa.Table]:
        verdict = follow_text(judge(batch, work), batch, text_column, work)
        return carry_out(verdict, batch, job.schema, job.step.name, text_column)

    outcomes = map(blaming(outcome), work.batches())
    with job.store.transaction(assignment.unit) as transaction:
        write_documents(job, assignment.unit, transaction, outcomes, work.manifest)
        return transaction.commit(work.finish())


def regroup_shard(job: Job, assignment: Assignment) -> Manifest:
    transform: Regrouper = job.transform
    work = Work(job, assignment)
    with job.store.transaction(assignment.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(job.step.name, assignment.unit.shard)), job.schema
        ) as rows:
            for table in transform.regroup(work.batches(), work):
                rows.write(table)
        rows.describe(work.manifest)
        return transaction.commit(work.finish())
