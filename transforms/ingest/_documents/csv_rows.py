"""Python's CSV reader, with a limit on a row's bytes, and Spark's way to write a quote."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from transforms.ingest._documents.files import BUFFER_BYTES
from transforms.ingest._documents.options import Quoting

# Before Python 3.11.5, a possessive group keeps part of a failed try unless `|(?!)` ends it.
_DOUBLED = r'[^"]*+(?:""[^"]*+|(?!))*+'
_ESCAPED = r'[^"\\]*+(?:(?:\\.|"")[^"\\]*+|(?!))*+'
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_LINE_ENDS = ("\n", "\r")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: Quoting = True
    spaced: bool = False
    """Whether a space follows each delimiter."""


class Row(NamedTuple):
    line: int
    text: str
    """As it stands in the file."""
    cells: list[str] | None
    """None where the row is over the limit or has an error."""
    error: str = ""
    runs_on: bool = False
    """Whether the error came after the first line, so that an open quote may have swallowed other rows."""


class _TooLarge(Exception):
    pass


class Rows:
    def __init__(
        self, readline: Callable[[int], str], dialect: Dialect, limit: int, first_line: int = 1
    ) -> None:
        self._readline, self._dialect, self._limit = readline, dialect, limit
        self._held: list[str] = []
        self._line = first_line
        inside = _ESCAPED if dialect.quoting == "backslash" else _DOUBLED
        mark, space = re.escape(dialect.delimiter), " *+" if dialect.spaced else ""
        self._quoted_cell = re.compile(rf'(?:^|(?<={mark})){space}"{inside}(?:"|$)', re.DOTALL)
        whole_cells = rf'(?:{space}(?:"{inside}"|(?!"))[^{mark}]*+{mark}|(?!))*+'
        self._last_cell = re.compile(rf'{whole_cells}{space}(?:("){inside}("?))?(.?)', re.DOTALL)

    def __iter__(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), self._limit + 2))
        reader = None
        while True:
            line = self._line = self._line + len(self._held)
            self._held.clear()
            reader = reader or self._new_reader()
            try:
                cells = next(reader)
            except StopIteration:
                return
            except _TooLarge:
                closed, reader = self._pass_row(), None
                yield Row(line, "", None, "" if closed else "a quote never closes", runs_on=not closed)
            except csv.Error as error:
                yield Row(line, "", None, str(error), runs_on=len(self._held) > 1)
            else:
                yield Row(line, "".join(self._held), cells)

    def _new_reader(self) -> Iterator[list[str]]:
        lines = self._lines()
        return csv.reader(
            map(self._unescaped, lines) if self._dialect.quoting == "backslash" else lines,
            delimiter=self._dialect.delimiter,
            skipinitialspace=self._dialect.spaced,
            quoting=csv.QUOTE_MINIMAL if self._dialect.quoting else csv.QUOTE_NONE,
            escapechar="\\" if self._dialect.quoting == "escaped" else None,
            strict=True,
        )

    def _lines(self) -> Iterator[str]:
        held, limit, size, exact = self._held, self._limit, 0, False
        for line in iter(partial(self._readline, limit + 2), ""):
            if not held:
                size, exact = 0, False
            held.append(line)
            # Bytes are counted only once there are enough characters to matter.
            size += _bytes_in(line) if exact else 4 * len(line)
            if size > limit:
                size, exact = size if exact else sum(map(_bytes_in, held)), True
                if size - len(line) + len(line.rstrip("\r\n")) > limit:
                    raise _TooLarge
            yield line

    def _unescaped(self, line: str) -> str:
        # The reader asks for a second line only inside quotes. Outside them, a backslash is itself.
        opening = '"' if len(self._held) > 1 else ""
        return self._quoted_cell.sub(_with_doubled_quotes, opening + line)[len(opening) :]

    def _pass_row(self) -> bool:
        """Reads on to the row's end, remembering only how its last cell stands. False if it has none."""
        piece, state, escape = "".join(self._held), "", ""
        self._line += len(self._held) - (not piece.endswith(_LINE_ENDS))
        self._held.clear()
        while piece:
            if self._dialect.quoting == "escaped":
                piece, escape, _ = _ESCAPE.sub("x", escape + piece).partition("\\")
            if self._dialect.quoting:
                state = "".join(self._last_cell.match(state + piece).groups(""))  # type: ignore[union-attr]
            if state != '"' and piece.endswith(_LINE_ENDS):
                return True
            piece = self._next_piece(in_quotes=state == '"' and not escape)
        return state not in ('"', '"\\')

    def _next_piece(self, in_quotes: bool) -> str:
        """Within quotes, it passes over those that cannot end them."""
        lines = 0
        for piece in iter(partial(self._readline, BUFFER_BYTES), ""):
            lines += piece[-1] in "\r\n"
            if not in_quotes or '"' in piece or piece[-1] == "\\":
                self._line += lines
                return piece
        return ""


def _bytes_in(line: str) -> int:
    return len(line) if line.isascii() else len(line.encode(errors="surrogatepass"))


def _with_doubled_quotes(cell: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', lambda escape: '""' if escape[1] == '"' else "\\", cell[0])
