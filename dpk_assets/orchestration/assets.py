"""Makes a pipeline's assets: one for its raw inputs, and one for each step and index."""

import inspect
import warnings
from typing import Any, NoReturn

import dagster as dg

from dpk_assets.orchestration import metadata
from dpk_assets.orchestration.checks import CHECKS
from dpk_assets.orchestration.partitions import partitions_name, sync_partitions
from dpk_assets.recipe.bound import BoundRecipe
from dpk_assets.summary import nothing_to_train_on
from resources.build import Build
from resources.digests import digest
from resources.graph.graph import nodes_of
from resources.graph.step import Node
from resources.runtimes.base import Failure
from resources.store.manifest import WHOLE, Unit, total
from transforms.errors import UsageError, name_some

INPUTS = "inputs"
ADMITTED_TAG = "dpk/inputs_admitted"
"""Marks a run whose launcher has chosen the inputs, so that none that is half-copied slips in."""


def store_key(pipeline: str) -> str:
    return f"{pipeline}_store"


def build_of(context: dg.AssetExecutionContext, pipeline: str) -> Build:
    build: Build = getattr(context.resources, store_key(pipeline))
    return build


def pipeline_assets(bound: BoundRecipe) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return [_inputs_asset(bound), *(_node_asset(bound, node) for node in nodes_of(bound.steps))]


def _take_in(context: dg.AssetExecutionContext, build: Build) -> None:
    build.admit(only=() if ADMITTED_TAG in context.run.tags else None)
    sync_partitions(context.instance, build, retire=False)
    build.inspect()
    if build.withdrawn:
        context.log.info(f"Withdrawing {len(build.withdrawn):,} input(s): {name_some(build.withdrawn)}")


def _inputs_asset(bound: BoundRecipe) -> dg.AssetsDefinition:
    @dg.asset(
        key=[bound.name, INPUTS],
        group_name=bound.name,
        description="The raw input files. Materializing it gives new ones their shards.",
        metadata={name or "dagster/uri": location for name, location in bound.inputs.items()},
        required_resource_keys={store_key(bound.name)},
    )
    def inputs(context: dg.AssetExecutionContext) -> dg.MaterializeResult:  # type: ignore[type-arg]
        build = build_of(context, bound.name)
        try:
            _take_in(context, build)
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        records = build.catalog.inputs
        return dg.MaterializeResult(
            data_version=dg.DataVersion(
                digest({source: record.sha256 for source, record in records.items()})
            ),
            metadata={
                "files": len(records),
                "bytes": sum(record.size for record in records.values()),
                "shards": len(build.catalog.shards()),
                "passed_over": len(build.catalog.passed_over),
            },
        )

    return inputs


def _node_asset(bound: BoundRecipe, node: Node) -> dg.AssetsDefinition:
    step, key = node.step, dg.AssetKey([bound.name, node.name])
    checks = [check for check in CHECKS if check.applies(node)]
    read = [*dict.fromkeys(name or INPUTS for name in step.shape.readers.values())]
    parents = [*read, *(other.name for other in step.nodes[: step.nodes.index(node)])]
    summary = (inspect.getdoc(type(step.transform)) or "").partition("\n")[0]

    @dg.asset(
        key=key,
        deps=[dg.AssetKey([bound.name, parent]) for parent in parents],
        group_name=bound.name,
        description=f"What {step.name} decides, in view of all shards." if node.is_index else summary,
        metadata={"options": dg.MetadataValue.json(step.stored_options)},
        code_version=digest(step.identity),
        partitions_def=dg.DynamicPartitionsDefinition(name=partitions_name(bound.name))
        if node.partitioned
        else None,
        backfill_policy=dg.BackfillPolicy.single_run() if node.partitioned else None,
        check_specs=[dg.AssetCheckSpec(c.name, asset=key, description=c.description) for c in checks],
        required_resource_keys={store_key(bound.name)},
    )
    def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:  # type: ignore[type-arg]
        build = build_of(context, bound.name)
        try:
            shards = _shards(context) if node.partitioned else None
            if step.parent is None:
                _take_in(context, build)
            if not build.catalog.inputs:
                raise UsageError(f"No input has been taken in yet. Materialize {bound.name}/{INPUTS} first.")
            build.check([step])
            build.tidy()
            failures = build.run(node, shards and set(shards))
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        reports = _reports(build, node, shards)
        if failures:
            _fail(context, key, failures, reports if node.partitioned else {})
        if cause := nothing_to_train_on(build, step):
            raise dg.Failure(cause, allow_retries=False)
        for shard, report in reports.items():
            context.add_asset_metadata(report, partition_key=None if shard == WHOLE else shard)
        results = build.plan.results(step.name, node.stages[-1] if node.is_index else None)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(
                digest({shard: manifest.digest for shard, manifest in results.items()})
            ),
            check_results=[check.result(build, node) for check in checks],
        )

    return asset


def _shards(context: dg.AssetExecutionContext) -> list[str]:
    has_shards = context.has_partition_key or context.has_partition_key_range
    if not has_shards or not (shards := list(context.partition_keys)):
        raise UsageError("The run names no shard. Give it one, or a range in the order of registration.")
    return shards


def _reports(build: Build, node: Node, shards: list[str] | None) -> dict[str, dict[str, Any]]:
    step = node.step
    if node.is_index:
        keys, decisions = (total(build.plan.results(step.name, stage).values()) for stage in node.stages)
        sizes = {"documents": keys.rows_in, "keys": keys.rows_out, "decisions": decisions.rows_out}
        return {WHOLE: sizes | {"seconds": round(float(keys.seconds + decisions.seconds), 3)}}
    results, structure = build.plan.results(step.name), metadata.structure(build, step)
    return {
        shard: metadata.figures(results[shard])
        | structure
        | {
            "dagster/partition_row_count" if shards else "dagster/row_count": results[shard].rows_out,
            "reused": Unit(step.name, step.shape.result_stage, shard) not in build.computed,
        }
        for shard in shards or [WHOLE]
        if shard in results
    }


def _fail(
    context: dg.AssetExecutionContext,
    key: dg.AssetKey,
    failures: dict[Unit, Failure],
    reports: dict[str, dict[str, Any]],
) -> NoReturn:
    # Dagster marks the whole range as failed, except for the shards that were reported first.
    for shard in reports.keys() - {unit.shard for unit in failures}:
        context.log_event(dg.AssetMaterialization(key, partition=shard, metadata=reports[shard]))
    lines = [
        f.message if unit.shard == WHOLE else f"shard {unit.shard}: {f.message}"
        for unit, f in failures.items()
    ]
    traceback = next(iter(failures.values())).traceback
    raise dg.Failure("\n".join(lines[:20]), metadata={"traceback": traceback} if traceback else None)
