"""Enters the notes of runs made without Dagster into an instance, as runs of the pipeline's job.

Dagster has no public way to record a run that it did not execute, so pyproject.toml holds it to one release.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from dagster._core.execution.api import create_execution_plan
from dagster._core.execution.plan.objects import StepFailureData, StepSuccessData, UserFailureData
from dagster._core.snap import snapshot_from_execution_plan

from dpk_assets.history.journal import RunNote
from dpk_assets.orchestration.layout import Layout
from dpk_assets.orchestration.mirror import Credit, Credits
from resources.store.manifest import WHOLE
from transforms.errors import name_some

STARTED_BY_TAG = "dpk/started_by"
_TOLD_TAG, _LAST_EVENT_TAG = ".dagster/dpk_events_told", ".dagster/dpk_last_event_before"
"""The UI hides tags with this prefix."""
_Type = dg.DagsterEventType
_ENDS = {"succeeded": _Type.RUN_SUCCESS, "failed": _Type.RUN_FAILURE, "interrupted": _Type.RUN_CANCELED}


class Replay:
    def __init__(
        self, instance: dg.DagsterInstance, layout: Layout, job: Callable[[], dg.JobDefinition], caller: str
    ) -> None:
        self._instance, self._layout, self._job, self._caller = instance, layout, job, caller

    def unfinished(self, notes: list[RunNote]) -> list[RunNote]:
        runs = self._instance.get_runs(dg.RunsFilter(run_ids=[note.id for note in notes])) if notes else []
        finished = {run.run_id for run in runs if run.is_finished}
        return [note for note in notes if note.id not in finished]

    def catch_up(self, note: RunNote) -> Credits:
        """Enter what the instance lacks of the run, but for its materializations and its end."""
        run = self._instance.get_run_by_id(note.id) or self._add_run(note)
        events = list(self._events(run, note))
        for at, event in events[int(run.tags.get(_TOLD_TAG, 0)) :]:
            self._instance.report_dagster_event(event, note.id, timestamp=at)
        self._instance.add_run_tags(note.id, {_TOLD_TAG: str(len(events))})
        credits: dict[tuple[dg.AssetKey, str], Credit] = {}
        for step in note.steps:
            credit = Credit(run, self._step_key(step.asset), step.ended, int(run.tags[_LAST_EVENT_TAG]))
            credits |= {(self._layout.key(step.asset), shard): credit for shard in [*step.shards, WHOLE]}
        return credits

    def end(self, note: RunNote) -> None:
        if note.outcome and (run := self._instance.get_run_by_id(note.id)):
            event = dg.DagsterEvent(_ENDS[note.outcome].value, run.job_name, message=f"It {note.outcome}.")
            self._instance.report_dagster_event(event, note.id, timestamp=note.ended)

    def _step_key(self, asset: str) -> str:
        return self._layout.key(asset).to_python_identifier()

    def _add_run(self, note: RunNote) -> dg.DagsterRun:
        """`create_run` would also mark the shards as about to be built, which they may long have been."""
        job = self._job()
        steps = [key for key in map(self._step_key, note.planned) if job.has_node_named(key)]
        snapshot, snapshot_id = job.get_job_snapshot(), job.get_job_snapshot_id()
        plan = create_execution_plan(job, step_keys_to_execute=steps or None)
        plan_id = self._instance.run_storage.add_execution_plan_snapshot(
            snapshot_from_execution_plan(plan, snapshot_id)
        )
        if not self._instance.has_job_snapshot(snapshot_id):
            self._instance.add_snapshot(snapshot)
        last_event = self._instance.event_log_storage.get_maximum_record_id() or 0
        run = dg.DagsterRun(
            job.name,
            note.id,
            asset_selection={self._layout.key(asset) for asset in note.planned},
            step_keys_to_execute=steps or None,
            tags={STARTED_BY_TAG: self._caller, _LAST_EVENT_TAG: str(last_event)},
            job_snapshot_id=snapshot_id,
            execution_plan_snapshot_id=plan_id,
        )
        return self._instance.run_storage.add_historical_run(run, datetime.fromtimestamp(note.started, UTC))

    def _events(self, run: dg.DagsterRun, note: RunNote) -> Iterator[tuple[float, dg.DagsterEvent]]:
        def event(kind: dg.DagsterEventType, message: str, **details: Any) -> dg.DagsterEvent:
            return dg.DagsterEvent(kind.value, run.job_name, message=message, **details)

        yield note.started, event(_Type.RUN_START, f"Started by {self._caller}.")
        for step in note.steps:
            key, ended = self._step_key(step.asset), step.ended or note.ended
            yield step.started, event(_Type.STEP_START, f"Stale: {name_some(step.shards)}", step_key=key)
            if step.ended and not step.failed:
                took = StepSuccessData(1000 * (step.ended - step.started))  # type: ignore[no-untyped-call]
                yield step.ended, event(_Type.STEP_SUCCESS, "Done.", step_key=key, event_specific_data=took)
            elif ended:
                where = f"Failed in {name_some(step.failed)}" if step.failed else "Stopped"
                message = f"{where}. {self._caller} has said why."
                why = StepFailureData(None, UserFailureData("failure", message))  # type: ignore[no-untyped-call]
                yield ended, event(_Type.STEP_FAILURE, message, step_key=key, event_specific_data=why)
