"""A small pipeline on a Dagster instance, with no daemon: ticks and runs happen in this process."""

from dataclasses import replace
from itertools import groupby
from unittest.mock import patch
from uuid import uuid4

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from dpk_assets import BuildFailed, Pipeline
from dpk_assets.history.journal import keep_note
from dpk_assets.orchestration.definitions import definitions
from dpk_assets.recipe.bound import bind
from dpk_assets.run import materialize
from resources.runtimes.dagster_resources import Runtime
from tests.pipeline_kit import InProcess, write_zip

RECIPE = {
    "name": "small",
    "steps": ["code2parquet", "ededup", {"filter": {"criteria_list": ["size < 100"]}}, "profiler"],
}


class InProcessRuntime(Runtime):
    def executor(self):
        return InProcess()


def range_tags(first, last):
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def key(name):
    return dg.AssetKey(["small", *name.split("/")])


class Project:
    def __init__(self, folder, instance, recipe=RECIPE):
        self.input, self.output, self.instance, self.recipe = folder / "in", folder / "out", instance, recipe
        self.options, self.cursors, self.as_opened, self._defs = {}, {}, None, {}
        if recipe is RECIPE:
            write_zip(self.input / "a.zip", {"one.py": "shared", "own.py": "only in a"})
            write_zip(self.input / "b.zip", {"two.py": "shared", "own.py": "<b>only</b> in b"})

    @property
    def bound(self):
        return bind(self.recipe, self.input, self.output, options=self.options, runtime=InProcessRuntime())

    @property
    def pipeline(self):
        return Pipeline(self.bound)

    @property
    def defs(self):
        if (settings := repr([self.options, self.as_opened])) not in self._defs:
            self._defs[settings] = definitions(self.bound, self.as_opened)
        return self._defs[settings]

    @property
    def shards(self):
        return self.instance.get_dynamic_partitions("small_shards")

    def run(self, assets=None, *, shard=None, first_and_last=None, register=True, tags=None):
        """Under plain `dagster.materialize()`."""
        if register:
            self.pipeline.register_shards(self.instance)
        whole_range = range_tags(*first_and_last or (self.shards[0], self.shards[-1]))
        return dg.materialize(
            self.defs.assets,
            selection=assets and [*map(key, assets)],
            resources=self.defs.resources,
            instance=self.instance,
            partition_key=shard,
            tags=None if shard else whole_range | (tags or {}),
            raise_on_error=False,
        )

    def backfill(self):
        """The runs of "Materialize all": one for each stretch of assets with or without partitions."""
        graph, ends = self.defs.resolve_asset_graph(), (self.shards[0], self.shards[-1])
        tags = {"dagster/backfill": uuid4().hex[:8]}
        for _, keys in groupby(graph.toposorted_asset_keys, lambda key: graph.get(key).is_partitioned):
            names = ["/".join(key.path[1:]) for key in keys]
            if not self.run(names, first_and_last=ends, register=False, tags=tags).success:
                return False
        return True

    def command(self, until=None, **options):
        """What `dpk run` does."""
        bound = bind(self.recipe, self.input, self.output, options=self.options | options)
        try:
            materialize(
                replace(bound, runtime=InProcess()), until, lambda note: keep_note(bound.output, note)
            )
        except BuildFailed:
            return False
        return True

    def tick(self, name):
        """Carries out the runs that the tick asks for and returns their requests, or says why it skipped."""
        repository = self.defs.get_repository_def()
        if name == "catch_up":
            schedule = self.defs.resolve_schedule_def("small_catch_up")
            # It would take only an instance on disk, which is slower.
            with patch.object(dg.ScheduleEvaluationContext, "instance", self.instance):
                result = schedule.evaluate_tick(dg.build_schedule_context(repository_def=repository))
        else:
            cursor = self.cursors.get(name)
            context = dg.build_sensor_context(self.instance, cursor=cursor, repository_def=repository)
            with patch("dpk_assets.orchestration.status.REST", 0):
                result = self.defs.resolve_sensor_def(f"small_{name}").evaluate_tick(context)
            self.cursors[name] = result.cursor
        for request in result.run_requests:
            self.defs.resolve_job_def(request.job_name).execute_in_process(
                instance=self.instance, asset_selection=request.asset_selection, tags=request.tags
            )
        return result.run_requests or result.skip_message

    def follow_a_change(self, prefix=""):
        assert "settle" in self.tick(f"{prefix}inputs")
        return self.tick(f"{prefix}inputs"), self.tick(f"{prefix}steps")

    def statuses(self, asset):
        partitions = self.defs.resolve_asset_graph().get(key(asset)).partitions_def
        shards = self.instance.get_dynamic_partitions(partitions.name)
        found = self.instance.get_status_by_partition(key(asset), shards, partitions)
        return {shard: status and status.value for shard, status in found.items()}

    def red(self):
        """Asset -> why, for each `up_to_date` that is not recorded as passed."""
        found = {}
        for check in self.defs.resolve_asset_graph().asset_check_keys:
            if check.name == "up_to_date":
                record = self.instance.get_latest_asset_check_evaluation_record(check)
                if not record or record.status.value != "SUCCEEDED":
                    found[check.asset_key.path[-1]] = record and record.evaluation.metadata["why"].value
        return found

    def unsynced(self):
        """The assets and shards that Dagster itself takes for stale."""
        graph = self.defs.resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        return {
            (node.key.path[-1], shard)
            for node in graph.asset_nodes
            for shard in (
                self.instance.get_dynamic_partitions(node.partitions_def.name)
                if node.is_partitioned
                else [None]
            )
            if resolver.get_status(node.key, shard) is StaleStatus.STALE
        }

    def files(self):
        return {path: path.read_bytes() for path in self.output.rglob("*") if path.is_file()}
