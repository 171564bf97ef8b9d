"""Sorts a spread table into one file, without holding all of it."""

from __future__ import annotations

from collections.abc import Sequence

from resources.shuffle.partitioner import Scratch, ShuffleFile, StoredBucket, to_batches
from resources.shuffle.sort import MERGE_ROWS, merged, sorted_by
from resources.store.manifest import Manifest
from resources.store.store import rows_path
from resources.store.tables import TableWriter
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.corpus import CorpusSummary


def sort_chunk(
    setup: StepSetup, scratch: Scratch, runs: int, given: tuple[str, ShuffleFile]
) -> ShuffleFile | None:
    name, chunk = given
    frame = sorted_by(StoredBucket(scratch, [chunk]).collect(), setup.transform.order)
    return scratch.write(name, to_batches(frame.iter_slices(max(1000, MERGE_ROWS // runs // 2))))


def write_summary(
    setup: StepSetup, given: tuple[UnitTask, Scratch, Sequence[ShuffleFile], Manifest]
) -> Manifest:
    task, scratch, runs, so_far = given
    transform: CorpusSummary = setup.transform
    context, top = UnitContext(setup, task), setup.schema.empty_table()
    with setup.store.transaction(task.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(setup.step.name, transform.file_stem)), setup.schema
        ) as file:
            for frame in merged([iter(StoredBucket(scratch, [run])) for run in runs], transform.order):
                table = frame.select(setup.schema.names).to_arrow()
                top = top if len(top) else table
                file.write(table)
        manifest = context.manifest
        manifest.rows_in, manifest.bytes_in, manifest.seconds = (
            so_far.rows_in,
            so_far.bytes_in,
            so_far.seconds,
        )
        file.describe(manifest)
        manifest.stats = dict(transform.headline(top, file.rows))
        return transaction.commit(context.finish())
