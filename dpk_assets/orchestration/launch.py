"""Runs stale assets in this process, for `Pipeline.materialize(instance=...)`."""

from collections.abc import Sequence

import dagster as dg

from dpk_assets.orchestration.assets import ADMITTED_TAG, INPUTS, pipeline_assets, store_key
from dpk_assets.orchestration.partitions import covering_range, sync_partitions
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.run import finish, prepared
from dpk_assets.summary import Summary, nothing_to_train_on
from resources.build import Build
from resources.graph.step import Node
from transforms.errors import UsageError


def materialize_in(instance: dg.DagsterInstance, bound: BoundRecipe, until: str | None) -> Summary:
    with prepared(bound, until, writer=True) as (build, steps):
        if stale := build.stale_nodes(steps):
            build.start_workers(stale)
            _launch(bound, build, stale, instance)
        return finish(build, steps)


def _launch(bound: BoundRecipe, build: Build, stale: Sequence[Node], instance: dg.DagsterInstance) -> None:
    names = [node.name for node in stale] + ([INPUTS] if stale[0].step.parent is None else [])
    shards = {shard for node in stale if node.partitioned for shard in build.stale_shards(node)}

    try:
        dg.materialize(
            pipeline_assets(bound),
            selection=[dg.AssetKey([bound.name, name]) for name in names],
            instance=instance,
            resources={store_key(bound.name): build, "io_manager": dg.mem_io_manager},
            tags=covering_range(sync_partitions(instance, build), shards) | {ADMITTED_TAG: "true"},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        )
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure as failure:
        # The failures of shards are in the build, and so reach the summary.
        if not build.failures and not any(nothing_to_train_on(build, node.step) for node in stale):
            raise UsageError(failure.description) from None
