"""`dpk why`."""

import click


@click.command()
@click.argument("output")
@click.argument("pattern", required=False)
@click.option(
    "--text", metavar="STRING", help="Find documents that hold these words. Lower case matches any case."
)
@click.option("--url", metavar="URL", help="Find the page with this address, or all pages of a bare host.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    default=10,
    show_default=True,
    help="Tell this many stories at most. More matches are counted and listed instead.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def why(
    output: str, pattern: str | None, text: str | None, url: str | None, limit: int, as_json: bool
) -> int:
    """Tell what became of a document, and why.

    Name it by PATTERN, --text or --url.

    \b
    PATTERN is one of:
      src/core.py, core, '*.md'  a path, part of one, or a glob
      notes.jsonl:12             an input's record, counted from 1
      main.bin@4096              a token in a token file, counted from 0
      pack/main.parquet@7        a packed sequence or other row, counted from 0

    Exits 1 if nothing matches.
    """  # fmt: skip
    if [pattern, text, url].count(None) != 2:
        raise click.UsageError("Give one of PATTERN, --text and --url. Put quotes around several words.")

    from dpk_assets.explain.output import Output
    from dpk_assets.explain.styling import json_line
    from dpk_assets.explain.why import narration
    from dpk_assets.explain.why.answer import why, why_by_content
    from dpk_assets.explain.why.queries import Query

    if pattern is not None:
        answer = why(Output.at(output), pattern, limit)
    else:
        query = Query.url(url or "") if text is None else Query.text(text)
        answer = why_by_content(Output.at(output), query, limit)
    if as_json:
        click.echo(json_line(answer))
    else:
        for line in narration.narrate(answer):
            click.echo(line)
        for line in narration.notes(answer):
            click.echo(line, err=True)
    return 0 if answer.matches else 1
