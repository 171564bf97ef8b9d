"""The asset of the report and the dataset card."""

import dagster as dg

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.publishing import REPORT as REPORT_FILE
from dpk_assets.explain.report.publishing import is_stale, left_alone, publish
from dpk_assets.orchestration.assets import build_of, store_key
from dpk_assets.recipe.bound import BoundRecipe
from resources.build import Build
from transforms.errors import UsageError

REPORT = "report"


def report_is_stale(build: Build) -> bool:
    """Missing counts as stale."""
    return is_stale(Output(build.store))


def report_asset(bound: BoundRecipe) -> dg.AssetsDefinition:
    parents = {step.parent for step in bound.steps}

    @dg.asset(
        key=[bound.name, REPORT],
        deps=[dg.AssetKey([bound.name, step.name]) for step in bound.steps if step.name not in parents],
        group_name=bound.name,
        description="What each step removed and why, as one page, and the dataset card.",
        metadata={"dagster/uri": f"{bound.output}/{REPORT_FILE}"},
        required_resource_keys={store_key(bound.name)},
    )
    def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult:  # type: ignore[type-arg]
        store = build_of(context, bound.name).store
        try:
            output = Output(store)
        except UsageError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        written = publish(output)
        warnings = [*output.caveats, *(left_alone(store, name) for name in written if not written[name])]
        for warning in warnings:
            context.log.warning(warning)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(output.digest),
            metadata={
                "files": dg.MetadataValue.json([store.folder.locate(n) for n in written if written[n]]),
                "warnings": dg.MetadataValue.json(warnings),
            },
        )

    return report
