"""A pipeline's Definitions. Every name in them starts with the pipeline's, so that several merge."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from dpk_assets.explain.report.publishing import refresh
from dpk_assets.orchestration.assets import INPUTS, pipeline_assets, store_key
from dpk_assets.orchestration.automation import Automation, Tick
from dpk_assets.orchestration.journal import kept_notes
from dpk_assets.orchestration.replay import Replay
from dpk_assets.orchestration.report import report_asset
from dpk_assets.recipe.bound import BoundRecipe
from resources.build import Build
from resources.runtimes.dagster_resources import as_resource


@contextmanager
def _warnings_to(log: logging.Logger | None) -> Iterator[None]:
    """Those of the engine, such as of a stalled worker, belong in the run's log."""

    def forward(record: logging.LogRecord) -> bool:
        if log:
            log.warning(record.getMessage())
        return not log

    logging.getLogger("dpk_assets").addFilter(forward)
    try:
        yield
    finally:
        logging.getLogger("dpk_assets").removeFilter(forward)


def definitions(bound: BoundRecipe) -> dg.Definitions:
    name, automation = bound.name, Automation(bound)
    assets = [*pipeline_assets(bound), report_asset(bound)]
    source_key, runtime_key = automation.key(bound.steps[0].name), f"{name}_runtime"

    @dg.resource(required_resource_keys={runtime_key}, description="The output folder, locked for the run.")
    def store(context: dg.InitResourceContext) -> Iterator[Build]:
        def announce() -> None:
            if context.log:
                context.log.info(f"Waiting for another run to finish writing to {bound.output}.")

        with (
            bound.open(
                writer=True, runtime=getattr(context.resources, runtime_key), on_wait=announce
            ) as build,
            _warnings_to(context.log),
        ):
            yield build
            # The run may have left the report out, or failed before it.
            refresh(build.store)

    ingest = dg.define_asset_job(
        automation.ingest_job,
        selection=[automation.key(INPUTS), source_key],
        description="Reads new and changed inputs.",
        executor_def=dg.in_process_executor,
    )
    build = dg.define_asset_job(
        automation.build_job,
        selection=assets,
        description=bound.description or None,
        executor_def=dg.in_process_executor,
    )
    running = dg.DefaultSensorStatus.RUNNING

    @dg.sensor(name=f"{name}_inputs", job=ingest, minimum_interval_seconds=10, default_status=running)
    def watch_inputs(context: dg.SensorEvaluationContext) -> Tick:
        """Registers the shards of new inputs, retires those of deleted ones, and materializes the source."""
        return automation.watch_inputs(context)

    @dg.asset_sensor(
        source_key, name=f"{name}_steps", job=build, minimum_interval_seconds=5, default_status=running
    )
    def follow_source(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> Tick:
        """Runs whatever a materialization of the source has left stale."""
        return automation.follow_source(context, event)

    @dg.schedule(
        "0 * * * *", name=f"{name}_catch_up", job=build, default_status=dg.DefaultScheduleStatus.RUNNING
    )
    def catch_up(context: dg.ScheduleEvaluationContext) -> Tick:
        """Backfills whatever is missing, failed or stale."""
        return automation.catch_up(context)

    @dg.sensor(name=f"{name}_status", minimum_interval_seconds=10, default_status=running)
    def show_status(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows the runs of `dpk run`. It changes no data."""
        repository = context.repository_def
        assert repository
        replay = Replay(context.instance, name, lambda: repository.get_job(automation.build_job), "dpk run")
        for note in replay.unfinished(kept_notes(bound.output)):
            replay.catch_up(note)
            replay.end(note)
        return dg.SkipReason("All runs are shown.")

    return dg.Definitions(
        assets=assets,
        jobs=[ingest, build],
        sensors=[watch_inputs, follow_source, show_status],
        schedules=[catch_up],
        resources={store_key(name): store, runtime_key: as_resource(bound.runtime)},
    )
