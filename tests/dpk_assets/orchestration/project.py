"""A small pipeline on a Dagster instance."""

import dagster as dg

from dpk_assets import Pipeline
from resources.runtimes.dagster_resources import Runtime
from tests.pipeline_kit import InProcess, write_zip

RECIPE = {
    "name": "small",
    "steps": ["code2parquet", "ededup", {"filter": {"criteria_list": ["size < 100"]}}, "profiler"],
}


class InProcessRuntime(Runtime):
    def executor(self):
        return InProcess()


class Project:
    def __init__(self, folder, instance):
        self.input, self.output, self.instance, self.options = folder / "in", folder / "out", instance, {}
        write_zip(self.input / "a.zip", {"one.py": "shared", "own.py": "only in a"})
        write_zip(self.input / "b.zip", {"two.py": "shared", "own.py": "<b>only</b> in b"})

    @property
    def pipeline(self):
        return Pipeline.from_recipe(RECIPE, input=self.input, output=self.output, options=self.options)

    @property
    def shards(self):
        return self.instance.get_dynamic_partitions("small_shards")

    def run(self, assets=None, *, shard=None, first_and_last=None, register=True, tags=None):
        if register:
            self.pipeline.register_shards(self.instance)
        first, last = first_and_last or (self.shards[0], self.shards[-1])
        whole_range = {
            "dagster/asset_partition_range_start": first,
            "dagster/asset_partition_range_end": last,
        }
        defs = self.pipeline.definitions()
        return dg.materialize(
            defs.assets,
            selection=assets and [dg.AssetKey(["small", name]) for name in assets],
            resources={**defs.resources, "small_runtime": InProcessRuntime()},
            instance=self.instance,
            partition_key=shard,
            tags=None if shard else tags or whole_range,
            raise_on_error=False,
        )

    def statuses(self, asset):
        partitions = dg.DynamicPartitionsDefinition(name="small_shards")
        found = self.instance.get_status_by_partition(dg.AssetKey(["small", asset]), self.shards, partitions)
        return {shard: status and status.value for shard, status in found.items()}
