"""Runs stale assets in this process, for `dpk run` and `Pipeline.materialize()`."""

from collections.abc import Sequence
from contextlib import nullcontext

import dagster as dg

from dpk_assets.orchestration.assets import ADMITTED_TAG, INPUTS, pipeline_assets, store_key
from dpk_assets.orchestration.partitions import covering_range, sync_partitions
from dpk_assets.pipeline import Binding
from resources.build import Build
from resources.steps import Node


def launch(
    binding: Binding, build: Build, stale: Sequence[Node], instance: dg.DagsterInstance | None
) -> None:
    with nullcontext(instance) if instance else dg.DagsterInstance.ephemeral() as history:
        names = [node.name for node in stale] + ([INPUTS] if stale[0].step.parent is None else [])
        shards = {shard for node in stale if node.partitioned for shard in build.plan.stale_shards(node)}
        result = dg.materialize(
            pipeline_assets(binding),
            selection=[dg.AssetKey([binding.name, name]) for name in names],
            instance=history,
            resources={store_key(binding.name): build, "io_manager": dg.mem_io_manager},
            tags=covering_range(sync_partitions(history, build), shards) | {ADMITTED_TAG: "true"},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            raise_on_error=False,
        )
    # A step that failed has said why to the build. Anything else is an interruption or a fault.
    if not result.success and not build.failures:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        raise RuntimeError(f"The Dagster run failed: {errors[0] if errors else 'it was interrupted'}")
