import re
from collections.abc import Iterator

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper
from transforms.text._latex import commands_only

LONGEST, DEEPEST = 1000, 20
"""Of one macro, in characters and in macros within macros."""

NAME = r"\\[A-Za-z@]++"
COMMAND = re.compile(NAME)
DEFINITION = re.compile(
    rf"\\(?:(?P<kind>(?:re)?newcommand|providecommand|[gex]?def|let)\*?)\s*+(?P<braced>\{{\s*+)?"
    rf"(?P<name>{NAME})(?(braced)\s*+\}})(?P<body>\s*+\{{)?"
)
BRACE = re.compile(r"\\.|[{}]")
ENDS_IN_COMMAND = re.compile(rf"{NAME}\Z")


class ExpandMacroMapper(TextMapper):
    """Spells out the macros without arguments that a LaTeX document defines by `\\newcommand` or `\\def`.

    Each use gets the definition that holds there. The definitions stay, and so does a macro that refers
    to itself or would pass 1,000 characters.
    """

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column].to_pylist()
        return [_expanded(text) if text and DEFINITION.search(text) else text for text in texts]


class _Macros:
    def __init__(self) -> None:
        self.bodies: dict[str, str] = {}
        self._spelt: dict[str, str | None] = {}

    def define(self, name: str, body: str | None) -> None:
        self.bodies.pop(name, None)
        self.bodies |= {} if body is None else {name: body}
        self._spelt.clear()

    def pieces(self, text: str, commands: str, start: int, end: int, depth: int = 0) -> Iterator[str | None]:
        """`text[start:end]` spelt out. Within a macro, None stands for one that cannot be."""
        for use in COMMAND.finditer(commands, start, end) if self.bodies else ():
            if use[0] in self.bodies and ((spelt := self._spell(use[0], depth)) is not None or depth):
                yield from (text[start : use.start()], spelt)
                start = use.end()
        yield text[start:end]

    def _spell(self, name: str, depth: int) -> str | None:
        if name not in self._spelt and depth < DEEPEST:
            self._spelt[name] = None  # What a macro that refers to itself finds.
            body = self.bodies[name]
            pieces = [*self.pieces(body, commands_only(body), 0, len(body), depth + 1)]
            if None not in pieces and len(spelt := _joined(pieces)) <= LONGEST:
                self._spelt[name] = spelt
        return self._spelt.get(name)


def _expanded(text: str) -> str:
    commands, macros, at = commands_only(text), _Macros(), 0
    pieces: list[str | None] = []
    while definition := DEFINITION.search(commands, at):
        pieces += macros.pieces(text, commands, at, definition.start())
        at, name, kind = definition.end(), definition["name"], definition["kind"]
        body = None
        if definition["body"] and (end := _closing_brace(commands, at)) is not None:
            body, at = text[at:end], end + 1
        pieces.append(text[definition.start() : at])
        # What is redefined but was not defined here is one of LaTeX's settings, not an abbreviation.
        is_own = kind in ("newcommand", "def", "gdef") or (kind == "renewcommand" and name in macros.bodies)
        if kind != "providecommand":
            macros.define(name, body if is_own and "#" not in (body or "") else None)
    return _joined([*pieces, *macros.pieces(text, commands, at, len(text))])


def _closing_brace(commands: str, start: int) -> int | None:
    depth = 1
    for brace in BRACE.finditer(commands, start, start + LONGEST + 1):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.start()
    return None


def _joined(pieces: list[str | None]) -> str:
    """With a space where `\\alpha` and `x` would become `\\alphax`."""
    spaced = [""]
    for piece in filter(None, pieces):
        if piece[0].isalpha() and ENDS_IN_COMMAND.search(spaced[-1][-40:]):
            spaced.append(" ")
        spaced.append(piece)
    return "".join(spaced)
