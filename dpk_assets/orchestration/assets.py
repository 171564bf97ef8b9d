"""Makes a pipeline's assets: its raw inputs, each step and index, and the report."""

import inspect
import textwrap
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dagster as dg
import yaml
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from dpk_assets.explain.report.publishing import REPORT as REPORT_FILE
from dpk_assets.orchestration import work
from dpk_assets.orchestration.checks import Check, checks_of
from dpk_assets.orchestration.layout import REPORT, Layout
from dpk_assets.orchestration.session import Session
from resources.digests import digest
from resources.graph.step import Node, Step
from transforms.errors import UsageError

LOGS_ITS_OWN = {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True}
"""Dagster would record every shard of the range as built, withdrawn ones too, and all with one version.
Yielding no result would stop that as well, but also the steps that follow."""


def pipeline_assets(layout: Layout) -> list[dg.AssetsDefinition]:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        inputs = [_inputs_asset(layout, origin) for origin in layout.bound.inputs]
        return [*inputs, *(_node_asset(layout, node) for node in layout.nodes), _report_asset(layout)]


def _inputs_asset(layout: Layout, origin: str) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        layout.inputs_key(origin),
        description="The raw input files. Materializing it gives new ones their shards.",
        metadata={"dagster/uri": layout.bound.inputs[origin]},
    )
    return _asset(layout, spec, partial(work.take_in, origin))


def _node_asset(layout: Layout, node: Node) -> dg.AssetsDefinition:
    step = node.step
    mappings = dict.fromkeys(layout.in_other_branches(node), dg.AllPartitionMapping())
    spec = dg.AssetSpec(
        layout.key(node.name),
        deps=[dg.AssetDep(key, partition_mapping=mappings.get(key)) for key in layout.parent_keys(node)],
        description=f"What {step.name} decides, in view of all shards."
        if node.is_index
        else _described(step),
        code_version=digest(step.identity),
        partitions_def=layout.partitions(step) if node.partitioned else None,
    )
    return _asset(layout, spec, partial(work.build_node, node), node)


def _described(step: Step) -> str:
    """Indented, the options stay text in Markdown. As metadata, the UI would give them an invalid date."""
    summary = (inspect.getdoc(type(step.transform)) or "").partition("\n")[0]
    options = yaml.safe_dump(
        step.stored_options, default_flow_style=None, sort_keys=False, allow_unicode=True
    )
    return f"{summary}\n\n{textwrap.indent(options, '    ')}" if step.stored_options else summary


def _report_asset(layout: Layout) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        layout.key(REPORT),
        deps=layout.keys(layout.ends),
        description="What each step removed and why, as one page, and the dataset card.",
        metadata={"dagster/uri": f"{layout.bound.output}/{REPORT_FILE}"},
    )
    return _asset(layout, spec, work.write_report)


def _asset(
    layout: Layout,
    spec: dg.AssetSpec,
    materialize: Callable[[dg.AssetExecutionContext, Session], None],
    node: Node | None = None,
) -> dg.AssetsDefinition:
    key = spec.key
    checks: list[Check] = checks_of(node) if node else []

    # Only a multi-asset can be subset, which lets its checks be executed without it.
    @dg.multi_asset(
        name=key.to_python_identifier(),
        specs=[spec],
        check_specs=[dg.AssetCheckSpec(c.name, asset=key, description=c.description) for c in checks],
        can_subset=True,
        group_name=layout.name,
        backfill_policy=dg.BackfillPolicy.single_run() if spec.partitions_def else None,
        required_resource_keys={layout.store_key},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        session: Session = getattr(context.resources, layout.store_key)
        try:
            if key in context.selected_asset_keys:
                materialize(context, session)
                session.note_done(key, context.job_def.asset_layer.selected_asset_keys)
                yield dg.MaterializeResult(asset_key=key, metadata=LOGS_ITS_OWN)
            survey = session.mirror().survey
            for check in checks:
                if node and dg.AssetCheckKey(key, check.name) in context.selected_asset_check_keys:
                    yield dg.AssetCheckResult(asset_key=key, **check.verdict(survey, node))
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    return asset
