"""A pipeline's Definitions. Every name in them starts with the pipeline's, so that several merge."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from dpk_assets.orchestration import status
from dpk_assets.orchestration.assets import pipeline_assets
from dpk_assets.orchestration.automation import Automation, Tick
from dpk_assets.orchestration.layout import REPORT, Layout, build_job, ingest_job
from dpk_assets.orchestration.session import session_resource
from dpk_assets.recipe.bound import BoundRecipe
from resources.runtimes.dagster_resources import as_resource

RUNNING = dg.DefaultSensorStatus.RUNNING


def definitions(bound: BoundRecipe, as_opened: str | None = None) -> dg.Definitions:
    layout = Layout(bound)
    automation = Automation(layout, as_opened)
    builds = [_build_job(layout, branch) for branch in layout.branches]
    ingests = {origin: _ingest_job(layout, origin) for origin in bound.inputs}
    watchers = [s for origin in ingests for s in _sensors(automation, origin, ingests[origin], builds)]

    @dg.sensor(name=f"{bound.name}_status", minimum_interval_seconds=10, default_status=RUNNING)
    def show_status(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows what has happened outside Dagster, such as a `dpk run`. It changes no data."""
        return status.show_status(context, layout)

    @dg.schedule(
        "0 * * * *",
        name=f"{bound.name}_catch_up",
        job=builds[-1],
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def catch_up(context: dg.ScheduleEvaluationContext) -> Tick:
        """Backfills whatever is missing, failed or stale."""
        return automation.catch_up(context)

    return dg.Definitions(
        assets=pipeline_assets(layout),
        jobs=[*ingests.values(), *builds],
        sensors=[*watchers, show_status],
        schedules=[catch_up],
        resources={
            layout.store_key: session_resource(layout),
            layout.runtime_key: as_resource(bound.runtime),
        },
    )


def _job(name: str, assets: list[dg.AssetKey], description: str | None) -> Any:
    return dg.define_asset_job(name, assets, description=description, executor_def=dg.in_process_executor)


def _ingest_job(layout: Layout, origin: str) -> Any:
    assets = [layout.inputs_key(origin), layout.key(layout.graph.sources[origin].name)]
    return _job(ingest_job(layout.prefix(origin)), assets, "Reads new and changed inputs.")


def _build_job(layout: Layout, branch: str) -> Any:
    nodes = layout.branches[branch]
    assets = [*(layout.inputs_key(n.step.origin) for n in nodes if not n.step.parents), *layout.keys(nodes)]
    if branch != layout.name:
        return _job(build_job(branch), assets, "The steps that have only some of the inputs.")
    return _job(build_job(branch), [*assets, layout.key(REPORT)], layout.bound.description or None)


def _sensors(automation: Automation, origin: str, ingest: Any, builds: Sequence[Any]) -> list[Any]:
    layout = automation.layout
    prefix, source = layout.prefix(origin), layout.key(layout.graph.sources[origin].name)

    @dg.sensor(
        name=f"{prefix}_inputs", jobs=[ingest, *builds], minimum_interval_seconds=10, default_status=RUNNING
    )
    def watch_inputs(context: dg.SensorEvaluationContext) -> Tick:
        """Takes in new, changed and deleted inputs, and materializes the source."""
        return automation.watch_inputs(context, origin)

    @dg.asset_sensor(
        source, name=f"{prefix}_steps", jobs=builds, minimum_interval_seconds=5, default_status=RUNNING
    )
    def follow_source(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> Tick:
        """Runs whatever a materialization of the source has left stale."""
        return automation.follow_source(context, event)

    return [watch_inputs, follow_source]
