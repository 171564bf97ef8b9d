"""Sorts a spread table into one file, without holding all of it."""

from __future__ import annotations

from collections.abc import Sequence

from resources.manifest import Manifest
from resources.store import rows_path
from resources.tables import TableWriter
from resources.tasks.job import Assignment, Job, Work
from resources.tasks.sorting import MERGE_ROWS, merged, sorted_by
from resources.tasks.spreads import Chunk, Scratch, StoredBucket, to_batches
from transforms.corpus import CorpusSummary


def sort_chunk(job: Job, scratch: Scratch, runs: int, task: tuple[str, Chunk]) -> Chunk | None:
    name, chunk = task
    frame = sorted_by(StoredBucket(scratch, [chunk]).collect(), job.transform.order)
    return scratch.write(name, to_batches(frame.iter_slices(max(1000, MERGE_ROWS // runs // 2))))


def write_summary(job: Job, task: tuple[Assignment, Scratch, Sequence[Chunk], Manifest]) -> Manifest:
    assignment, scratch, runs, so_far = task
    transform: CorpusSummary = job.transform
    work, top = Work(job, assignment), job.schema.empty_table()
    with job.store.transaction(assignment.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(job.step.name, transform.file_stem)), job.schema
        ) as file:
            for frame in merged([iter(StoredBucket(scratch, [run])) for run in runs], transform.order):
                table = frame.select(job.schema.names).to_arrow()
                top = top if len(top) else table
                file.write(table)
        manifest = work.manifest
        manifest.rows_in, manifest.bytes_in, manifest.seconds = (
            so_far.rows_in,
            so_far.bytes_in,
            so_far.seconds,
        )
        file.describe(manifest)
        manifest.stats = dict(transform.headline(top, file.rows))
        return transaction.commit(work.finish())
