"""`dpk why`."""

import json

import click


@click.command()
@click.argument("output")
@click.argument("pattern")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    default=10,
    show_default=True,
    help="Tell this many stories at most. More matches are counted and listed instead.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def why(output: str, pattern: str, limit: int, as_json: bool) -> int:
    """Tell what became of a document, and why.

    \b
    PATTERN is one of:
      src/core.py, core, '*.md'  a path, part of one, or a glob
      notes.jsonl:12             an input's record, counted from 1
      main.bin@4096              a token in a token file, counted from 0
      pack/main.parquet@7        a packed sequence or other row, counted from 0

    Exits 1 if nothing matches.
    """  # fmt: skip
    from pydantic_core import to_json

    from dpk_assets.explain.output import Output
    from dpk_assets.explain.why import narration
    from dpk_assets.explain.why.answer import why

    answer = why(Output.at(output), pattern, limit)
    if as_json:
        # The second encoding escapes all that is not ASCII, some of which a terminal would obey.
        click.echo(json.dumps(json.loads(to_json(answer, inf_nan_mode="null"))))
    else:
        for line in narration.narrate(answer):
            click.echo(line)
        for line in narration.notes(answer):
            click.echo(line, err=True)
    return 0 if answer.matches else 1
