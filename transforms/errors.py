"""The errors that reach users as one line, without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UsageError(Exception):
    """A wrong call, recipe or set-up that the user can mend. The command exits 2."""


class UsageErrors(UsageError):
    """Several at once, so that the user need not find them one run at a time. Each gets a line."""

    def __init__(self, lines: Sequence[str], heading: str = "") -> None:
        """`heading` leads where there are two lines or more, with their number in place of `{}`."""
        super().__init__(lines, heading)
        is_list = heading and len(lines) > 1
        self.lines = [heading.format(len(lines)), *(f"- {line}" for line in lines)] if is_list else [*lines]

    def __str__(self) -> str:
        return "\n".join(self.lines)


def lines_of(error: object) -> list[str]:
    return error.lines if isinstance(error, UsageErrors) else [str(error)]


class MalformedInput(Exception):
    """An input file that cannot be read as a whole. It gives no rows, and the run goes on."""


def did_you_mean(word: str, known: Iterable[str], noun: str) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"The {noun} are: {', '.join(choices)}." if choices else f"There are no {noun}."


def install_hint(extra: str) -> str:
    return f"""Install it with `pip install ".[{extra}]"` in your clone of dpk-assets."""


def first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0]


def one_line(error: object) -> str:
    return " ".join(str(error).split())


def name_some(names: Iterable[str], most: int = 10) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")
