"""Runs stale assets in this process, for `dpk run` and `Pipeline.materialize()`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

import dagster as dg

from dpk_assets.orchestration.assets import ADMITTED_TAG, INPUTS, pipeline_assets, store_key
from dpk_assets.orchestration.history import with_history
from dpk_assets.orchestration.partitions import covering_range, sync_partitions
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.summary import nothing_to_train_on
from resources.build import Build
from resources.graph.step import Node
from transforms.errors import UsageError

History = dg.DagsterInstance | Literal["kept"] | None
"""Where a run is logged: the caller's instance, the history that we keep for the output, or nowhere."""


def launch(
    bound: BoundRecipe,
    build: Build,
    stale: Sequence[Node],
    history: History,
) -> None:
    names = [node.name for node in stale] + ([INPUTS] if stale[0].step.parent is None else [])
    shards = {shard for node in stale if node.partitioned for shard in build.stale_shards(node)}

    def run(instance: dg.DagsterInstance) -> None:
        dg.materialize(
            pipeline_assets(bound),
            selection=[dg.AssetKey([bound.name, name]) for name in names],
            instance=instance,
            resources={store_key(bound.name): build, "io_manager": dg.mem_io_manager},
            tags=covering_range(sync_partitions(instance, build), shards) | {ADMITTED_TAG: "true"},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        )

    try:
        if history == "kept":
            with_history(bound.output, run)
        else:
            with nullcontext(history) if history else dg.DagsterInstance.ephemeral() as instance:
                run(instance)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure as failure:
        # The failures of shards are in the build, and so reach the summary.
        if not build.failures and not any(nothing_to_train_on(build, node.step) for node in stale):
            raise UsageError(failure.description) from None
