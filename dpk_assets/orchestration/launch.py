"""Runs stale assets in this process, for `dpk run` and `Pipeline.materialize()`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import dagster as dg

from dpk_assets.binding import Binding
from dpk_assets.orchestration.assets import ADMITTED_TAG, INPUTS, pipeline_assets, store_key
from dpk_assets.orchestration.partitions import covering_range, sync_partitions
from resources.build import Build
from resources.steps import Node
from transforms.errors import UsageError


def launch(
    binding: Binding,
    build: Build,
    stale: Sequence[Node],
    open_history: Callable[[], AbstractContextManager[dg.DagsterInstance]] | None,
) -> None:
    names = [node.name for node in stale] + ([INPUTS] if stale[0].step.parent is None else [])
    shards = {shard for node in stale if node.partitioned for shard in build.plan.stale_shards(node)}
    try:
        with (open_history or dg.DagsterInstance.ephemeral)() as history:
            dg.materialize(
                pipeline_assets(binding),
                selection=[dg.AssetKey([binding.name, name]) for name in names],
                instance=history,
                resources={store_key(binding.name): build, "io_manager": dg.mem_io_manager},
                tags=covering_range(sync_partitions(history, build), shards) | {ADMITTED_TAG: "true"},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except dg.Failure as failure:
        # The failures of shards are in the build, and so reach the summary.
        if not build.failures:
            raise UsageError(failure.description) from None
