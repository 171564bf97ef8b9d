"""The sensors and the schedule that keep an output in step with its input folder."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice, zip_longest

import dagster as dg

from dpk_assets.orchestration.assets import ADMITTED_TAG, INPUTS
from dpk_assets.orchestration.partitions import covering_range, partitions_name, sync_partitions
from dpk_assets.orchestration.report import REPORT, report_is_stale
from dpk_assets.recipe.bound import BoundRecipe
from resources.build import Build
from resources.digests import digest
from resources.graph.graph import nodes_of
from transforms.errors import UsageError

MOST_CHANGES_PER_TICK = 5000
LONGEST_START_SECONDS = 600
"""A run that has not started by then is taken for dead. One that has started holds the lock."""

Tick = dg.RunRequest | dg.SkipReason


@dataclass(frozen=True)
class Automation:
    bound: BoundRecipe

    @property
    def ingest_job(self) -> str:
        return f"{self.bound.name}_ingest"

    @property
    def build_job(self) -> str:
        return f"{self.bound.name}_build"

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.bound.name, name])

    def watch_inputs(self, context: dg.SensorEvaluationContext) -> Tick:
        """Take in the changes that have stood since the last tick, and so are not still being copied."""
        # Looking takes no lock, so that an idle sensor never turns a `dpk run` away.
        try:
            with self.bound.open(writer=False) as build:
                changes, shards = [*map(build.changes, build.inputs)], build.catalog.shards().keys()
        except UsageError as error:
            return dg.SkipReason(str(error))
        found = (pair for each in changes for pair in zip_longest(each.sources, each.changed.values()))
        marks = {source: digest([source, info])[:10] for source, info in islice(found, MOST_CHANGES_PER_TICK)}
        earlier = set((context.cursor or "").split())
        context.update_cursor(" ".join(marks.values()) or "-")
        settled = {source for source, mark in marks.items() if mark in earlier}
        registered = set(context.instance.get_dynamic_partitions(partitions_name(self.bound.name)))
        if not settled and (registered == shards or not shards):
            return dg.SkipReason(
                "Waiting for changed inputs to settle." if marks else "No input has changed."
            )

        def take_in(build: Build) -> Tick:
            build.admit(only=settled)
            if not (keys := sync_partitions(context.instance, build)):
                return dg.SkipReason("Waiting for changed inputs to settle.")
            unknown = {shard for shard, piece in build.catalog.pieces() if not piece.record.sha256}
            return self._request(keys, unknown | (set(keys) - registered))

        return self._when_idle(context.instance, take_in)

    def follow_source(self, context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> Tick:
        """The event is only a wake-up call: a sensor sees just the latest one of each tick."""
        run = context.instance.get_run_by_id(event.run_id)
        if run and run.job_name == self.build_job:
            return dg.SkipReason("The run that materialized the source covers the later steps too.")
        # The source's run may still hold the lock, and this event will not come again: plan without it.
        try:
            with self.bound.open(writer=False) as build:
                keys = list(context.instance.get_dynamic_partitions(partitions_name(build.name)))
                return self._mend(context.instance, build, keys)
        except UsageError as error:
            return dg.SkipReason(str(error))

    def catch_up(self, context: dg.ScheduleEvaluationContext) -> Tick:
        def tick(build: Build) -> Tick:
            build.admit(only=set(build.changed_sources()[:MOST_CHANGES_PER_TICK]))
            return self._mend(context.instance, build, sync_partitions(context.instance, build))

        return self._when_idle(context.instance, tick)

    def _mend(self, instance: dg.DagsterInstance, build: Build, keys: list[str]) -> Tick:
        """One run over all that is stale by the manifests, or missing or failed by Dagster's record."""
        nodes = nodes_of(self.bound.steps)
        if any(not record.sha256 for record in build.catalog.inputs.values()):
            # What new inputs hold is not known yet, so any shard may turn out stale.
            return self._request(keys, keys, [INPUTS, *(node.name for node in nodes), REPORT])
        names, shards = [], set[str]()
        for node in nodes:
            wanting = set(build.stale_shards(node))
            if node.partitioned:
                wanting |= self._unrecorded(instance, node.name, keys)
                shards |= wanting
            if wanting or not instance.get_latest_materialization_event(self.key(node.name)):
                names.append(node.name)
        if not names and (build.plan.leftovers or build.catalog.vacated):
            names = [nodes[0].name]
        if names or not instance.get_latest_materialization_event(self.key(REPORT)) or report_is_stale(build):
            names.append(REPORT)
        return (
            self._request(keys, shards, names)
            if names and keys
            else dg.SkipReason("Everything is up to date.")
        )

    def _unrecorded(self, instance: dg.DagsterInstance, asset: str, keys: list[str]) -> set[str]:
        partitions = dg.DynamicPartitionsDefinition(name=partitions_name(self.bound.name))
        statuses = instance.get_status_by_partition(self.key(asset), keys, partitions) or {}
        return {key for key in keys if statuses.get(key) in (None, dg.AssetPartitionStatus.FAILED)}

    def _request(
        self, keys: list[str], shards: Collection[str], names: Iterable[str] | None = None
    ) -> dg.RunRequest:
        selection = None if names is None else [self.key(name) for name in names]
        return dg.RunRequest(
            tags=covering_range(keys, shards) | {ADMITTED_TAG: "true"}, asset_selection=selection
        )

    def _when_idle(self, instance: dg.DagsterInstance, tick: Callable[[Build], Tick]) -> Tick:
        if self._run_is_coming(instance):
            return dg.SkipReason("A run of this pipeline is about to start.")
        try:
            self.bound.check_input_if_new()
            with self.bound.open(writer=True) as build:
                return tick(build)
        except UsageError as error:
            return dg.SkipReason(str(error))

    def _run_is_coming(self, instance: dg.DagsterInstance) -> bool:
        status = dg.DagsterRunStatus
        waiting = dg.RunsFilter(statuses=[status.QUEUED, status.NOT_STARTED, status.STARTING])
        for record in instance.get_run_records(waiting):
            run = record.dagster_run
            ours = run.job_name in (self.ingest_job, self.build_job) or any(
                key.path[0] == self.bound.name for key in run.asset_selection or ()
            )
            recent = time.time() - record.update_timestamp.timestamp() < LONGEST_START_SECONDS
            if ours and (recent or run.status is status.QUEUED):
                return True
        return False
