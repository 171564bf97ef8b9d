"""`dpk run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from dpk_assets.cli.flags import PipelineFlags, pipeline_flags

if TYPE_CHECKING:
    import dagster as dg


@click.command()
@pipeline_flags
@click.option("--until", metavar="STEP", help="Run only this step and those that lead to it.")
@click.option("--dry-run", is_flag=True, help="Say what is stale and why, and change nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON on standard output.")
def run(until: str | None, dry_run: bool, as_json: bool, **flags: Any) -> int:
    """Bring an output up to date with its inputs.

    RECIPE is a built-in name (see `dpk list`), a YAML file (ours or Data-Juicer's), or one
    transform's name. Exits 1 if an input is malformed or a step fails, and 2 for a wrong call.
    """
    from dpk_assets.binding import BuildFailed
    from dpk_assets.cli import display

    binding = PipelineFlags(**flags).bind()

    def history() -> dg.DagsterInstance:
        from dpk_assets.orchestration.history import open_history

        return open_history(binding.output)

    failure = None
    if dry_run:
        summary = binding.dry_run(until)
        display.show_plan(summary)
    else:
        try:
            with display.progress_bars() as progress:
                summary = binding.materialize(until, history, progress)
        except BuildFailed as error:
            summary, failure = error.summary, error
        display.show_run(binding, summary, failure)
    if as_json:
        click.echo(summary.model_dump_json())
    return 1 if summary.errors else 0
