"""`dpk diff`."""

import click


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--step", metavar="STEP", help="Compare only this step's documents, in place of every step's.")
@click.option(
    "--examples",
    type=click.IntRange(min=0, max=1000),
    metavar="N",
    default=2,
    show_default=True,
    help="Quote this many documents for each reason.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def diff(a: str, b: str, step: str | None, examples: int, as_json: bool) -> int:
    """Compare two outputs: their options, and the documents of each step.

    A document is added if only B has it, removed if only A has it, and changed if a value differs.
    Reasons and examples are given for the last step, or for --step.
    """
    from dpk_assets.explain.diff.answer import diff
    from dpk_assets.explain.diff.narration import narrate
    from dpk_assets.explain.diff.sides import open_both
    from dpk_assets.explain.styling import json_line, say

    answer = diff(*open_both(a, b), step, examples)
    for line in [json_line(answer)] if as_json else narrate(answer):
        click.echo(line)
    for warning in () if as_json else answer.warnings:
        click.echo(say(warning, "yellow"), err=True)
    return 0
