"""What `dpk why` and `dpk diff` print. Only our own escapes reach the terminal."""

import json
from collections.abc import Iterator

import click
from pydantic_core import to_json

from dpk_assets.explain.differences import Difference
from dpk_assets.terminal import printable


def say(text: str, colour: str | None = None, *, bold: bool | None = None, dim: bool | None = None) -> str:
    return click.style(printable(text.replace("\t", "    ")), fg=colour, bold=bold, dim=dim)


def changed_lines(difference: Difference) -> Iterator[str]:
    for change in difference.changes:
        for sign, line, colour in ("-", change.kept, "red"), ("+", change.removed, "green"):
            if line:
                start = say(f"{sign}{line.number:>5}  {line.before}", colour)
                yield start + say(line.changed, colour, bold=True) + say(line.after, colour)
    if difference.more:
        yield say("... and more differences", dim=True)


def json_line(answer: object) -> str:
    # The second encoding escapes all that is not ASCII, some of which a terminal would obey.
    return json.dumps(json.loads(to_json(answer, inf_nan_mode="null")))
