"""`dpk run`."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import click

from dpk_assets.cli.flags import PipelineFlags, pipeline_flags


@click.command()
@pipeline_flags
@click.option("--until", metavar="STEP", help="Run only this step and those that lead to it.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="Try the recipe on about N documents of each input, in the folder OUTPUT.trial.",
)
@click.option("--dry-run", is_flag=True, help="Say what is stale and why, and change nothing.")
@click.option("--allow-deletion", is_flag=True, help="Drop built steps, or withdraw inputs wholesale.")
@click.option("--fetch", is_flag=True, help="Download the word lists that steps need and do not find.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON on standard output.")
def run(
    until: str | None,
    limit: int | None,
    dry_run: bool,
    allow_deletion: bool,
    fetch: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Bring an output up to date with its inputs.

    RECIPE is a built-in name (see `dpk list`), a YAML file (ours or Data-Juicer's), or one
    transform's name. Exits 1 if an input is malformed or a step fails, and 2 for a wrong call.
    """
    from resources.runtimes.python import head_start, warm_early

    if not dry_run and flags["runtime"] in (None, "python"):
        click.get_current_context().with_resource(head_start("resources.kinds"))

    from dpk_assets import display
    from dpk_assets.history.journal import keep_note
    from dpk_assets.recipe.trial import as_trial
    from dpk_assets.run import dry_run as plan_only
    from dpk_assets.run import materialize
    from dpk_assets.summary import BuildFailed
    from resources.graph.graph import Graph
    from resources.tasks.setup import warm_up

    bound = replace(PipelineFlags(**flags).bind(), allow_deletion=allow_deletion)
    if fetch:
        from resources.needs import missing_downloads

        for download in missing_downloads(bound.steps):
            click.echo(f"Fetching {download}.", err=True)
            download.fetch()
    bound = as_trial(bound, limit) if limit else bound
    if "://" not in bound.output and not os.path.exists(bound.output):  # Then every step has work.
        warm_early(warm_up, Graph(bound.steps).until(until))
    failure = None
    if dry_run:
        summary = plan_only(bound, until)
        display.show_plan(summary)
    else:
        try:
            with display.progress_bars() as progress:
                summary = materialize(bound, until, partial(keep_note, bound.output), progress)
        except BuildFailed as error:
            summary, failure = error.summary, error
        display.show_run(bound, summary, failure)
    if as_json:
        click.echo(summary.model_dump_json())
    return 1 if summary.errors else 0
