"""Tells LaTeX's commands from its comments and its verbatim text."""

import re
from collections.abc import Iterator

# What is not closed runs to the end of its line or text, so that nothing is searched twice.
_INERT = re.compile(
    r"""%[^\r\n]*
      | \\(?: [\\%]
            | begin\{(?P<name>[Vv]erbatim\*?|lstlisting|minted|alltt)\}(?s:.*?)(?:\\end\{(?P=name)\}|\Z)
            | (?:verb\*?|lstinline)(?P<mark>[^\sA-Za-z*{\[])[^\n]*?(?:(?P=mark)|(?=\n)|\Z)
            | (?:url|href|nolinkurl)\{[^}\n]*
          )""",
    re.VERBOSE,
)
_DEFINER = re.compile(r"\\(?:[gex]?def|let|(?:re)?newcommand|providecommand)\*?\s*\{?\s*$")


def comments(text: str) -> Iterator[tuple[int, int]]:
    """From each `%` that opens one to the end of its line."""
    return (found.span() for found in _INERT.finditer(text) if text[found.start()] == "%")


def commands_only(text: str) -> str:
    """A text of the same length, with comments, verbatim text, `\\\\` and `\\%` blanked out."""
    return _INERT.sub(lambda found: " " * len(found[0]), text)


def is_being_defined(commands: str, at: int) -> bool:
    return bool(_DEFINER.search(commands, max(0, at - 24), at))


def first_use(command: re.Pattern[str], text: str) -> int | None:
    """Where the document itself first has `command`: not its preamble, a definition or a comment."""
    if not command.search(text):
        return None
    commands = commands_only(text)
    uses = command.finditer(commands, max(0, commands.find(r"\begin{document}")))
    return next((use.start() for use in uses if not is_being_defined(commands, use.start())), None)
