"""Sorts a spread table into one file, without holding all of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from resources.manifest import Manifest
from resources.store import rows_path
from resources.tables import TableWriter
from resources.tasks.job import Assignment, Job, Work
from resources.tasks.spreads import Chunk, Scratch, StoredBucket, to_batches
from transforms.corpus import CorpusSummary
from transforms.frames import pl

MERGE_ROWS = 500_000
"""Rows in memory during the merge, over all sorted runs."""


def _sorted(frame: pl.DataFrame, order: Mapping[str, str]) -> pl.DataFrame:
    descending = [way == "descending" for way in order.values()]
    # This engine sorts by several columns three times as fast as the eager one.
    return frame.lazy().sort(list(order), descending=descending).collect(engine="streaming").rechunk()


def sort_chunk(job: Job, scratch: Scratch, runs: int, task: tuple[str, Chunk]) -> Chunk | None:
    name, chunk = task
    frame = _sorted(StoredBucket(scratch, [chunk]).collect(), job.transform.order)
    return scratch.write(name, to_batches(frame.iter_slices(max(1000, MERGE_ROWS // runs // 2))))


def write_summary(job: Job, task: tuple[Assignment, Scratch, Sequence[Chunk], Manifest]) -> Manifest:
    assignment, scratch, runs, so_far = task
    transform: CorpusSummary = job.transform
    work, top = Work(job, assignment), job.schema.empty_table()
    with job.store.transaction(assignment.unit) as transaction:
        with TableWriter(
            transaction.create(rows_path(job.step.name, transform.file_stem)), job.schema
        ) as file:
            for frame in _merged([iter(StoredBucket(scratch, [run])) for run in runs], transform.order):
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


def _merged(runs: list[Iterator[pl.DataFrame]], order: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """No unread row sorts before the least of the heads' last rows, so all up to that one can go."""
    if len(runs) == 1:
        yield from runs[0]
        return
    heads = {run: next(run) for run in runs}
    low_water = max(map(len, heads.values()), default=0)
    while heads:
        bound = _sorted(pl.concat(head.tail(1) for head in heads.values()), order).row(0, named=True)
        ready = []
        for run, head in list(heads.items()):
            end = head.select(_up_to(bound, order).sum()).item()
            ready.append(head[:end])
            heads[run] = head[end:]
            if len(heads[run]) < low_water and (more := next(run, None)) is not None:
                heads[run] = pl.concat([heads[run], more])
            if not len(heads[run]):
                del heads[run]
        yield _sorted(pl.concat(ready), order)


def _up_to(bound: Mapping[str, Any], order: Mapping[str, str]) -> pl.Expr:
    condition = pl.lit(True)
    for name, way in reversed(list(order.items())):
        column, limit = pl.col(name), pl.lit(bound[name])
        condition = (column > limit if way == "descending" else column < limit) | (
            column == limit
        ) & condition
    return condition
