"""How numbers and users' text are written, in the terminal, the page and the card alike."""

from typing import Any

import humanize

from dpk_assets.terminal import printable


def number(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(number, value)) or "none"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, float) and not 1e5 <= abs(value) < 1e15:
        return f"{value:,.6g}"
    return f"{round(value):,}" if isinstance(value, int | float) else str(value)


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def size(amount: float) -> str:
    return humanize.naturalsize(amount).replace("Bytes", "B").replace("Byte", "B")


def percent(part: float, whole: float) -> str:
    """Never 0% for some, nor 100% for less than all."""
    share = 100 * part / whole if whole else 0
    if share in (0, 100):
        return f"{share:.0f}%"
    return "<0.1%" if share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def excerpt(text: str, lines: int, length: int) -> str:
    """The start of a document."""
    start = text.strip("\r\n")
    head = "\n".join(start[: length + 1].split("\n")[:lines])
    return shorten(head if len(head) == len(start) else head.rstrip("\r") + "…", length)


def printable_lines(text: str) -> str:
    """Like `printable`, but line ends and tabs keep their effect."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)
