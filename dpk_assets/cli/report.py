"""`dpk report`."""

import click

from dpk_assets.terminal import printable


@click.command()
@click.argument("output")
@click.option("--force", is_flag=True, help="Replace these files even if someone else wrote or edited them.")
def report(output: str, force: bool) -> int:
    """Write the output's report.html, and the folder to publish.

    The report shows what each step removed and why, and needs no network. The folder _publish
    holds the finished dataset and its card.
    Exits 1 if a report.html that dpk-assets did not write is in the way.
    """
    from dpk_assets.explain.output import Output, open_store, recorded_recipe
    from dpk_assets.explain.report.publishing import REPORT, left_alone, publish

    store = open_store(output)
    with store.writing(recorded_recipe(store).name, []):
        opened = Output(store)
        written = publish(opened, force=force)
    for caveat in opened.caveats:
        click.secho(printable(caveat), fg="yellow", err=True)
    for name, is_written in written.items():
        if is_written:
            click.echo(printable(f"{output.rstrip('/')}/{name}"))
        else:
            click.secho(printable(left_alone(store, name)), fg="yellow", err=True)
    return 0 if written[REPORT] else 1
