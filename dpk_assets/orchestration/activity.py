"""What Dagster is doing, or is about to do, with a pipeline."""

import time
from collections.abc import Iterable

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from dpk_assets.orchestration.layout import Layout

LONGEST_START_SECONDS = 600
"""A run that has not started by then is taken for dead. One that has started holds the lock."""
_Status = dg.DagsterRunStatus


def work_is_coming(instance: dg.DagsterInstance, layout: Layout) -> bool:
    """Whether a run waits to start, or a backfill has more to launch."""
    waiting = dg.RunsFilter(statuses=[_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING])
    for record in instance.get_run_records(waiting):
        run = record.dagster_run
        recent = time.time() - record.update_timestamp.timestamp() < LONGEST_START_SECONDS
        if _is_ours(layout, run.job_name, run.asset_selection) and (recent or run.status is _Status.QUEUED):
            return True
    backfills = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]))
    return any(_is_ours(layout, backfill.job_name, backfill.asset_selection) for backfill in backfills)


def is_idle(instance: dg.DagsterInstance, layout: Layout, but_for_run: str | None = None) -> bool:
    started = instance.get_runs(dg.RunsFilter(statuses=[_Status.STARTED]))
    others = (run for run in started if run.run_id != but_for_run and run.remote_job_origin)
    is_running = any(_is_ours(layout, run.job_name, run.asset_selection) for run in others)
    return not is_running and not work_is_coming(instance, layout)


def _is_ours(layout: Layout, job: str | None, selection: Iterable[dg.AssetKey] | None) -> bool:
    return job in layout.jobs() or any(key.path[0] == layout.name for key in selection or ())
