"""CSV and TSV tables, whose cells all stay strings."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import pyarrow as pa

from transforms.errors import MalformedInput
from transforms.ingest._documents.csv_rows import Dialect, Row, Rows
from transforms.ingest._documents.files import BUFFER_BYTES, Suffixes, open_text, read_head
from transforms.ingest._documents.options import Quoting
from transforms.ingest._documents.reader import Reader, Record, Records, batches, check_names, rows_at_once
from transforms.ingest._documents.text_columns import names_text
from transforms.source import Inspection, Part, Skipped

_EXCEL_HINT = re.compile(r'sep=([^"\r\n])[\r\n]')
_NAMES = re.compile(r"\w+(?:[,;|]\w+)+[\r\n]")
_MOST_TITLE_LINES = 30
_MAX_HEADER_BYTES = 16 << 20
_QUOTE_ADVICE = (
    "Set the option `quoting` to false if quotes are ordinary characters in this file, "
    "or to `backslash` if a backslash escapes them"
)
_QUOTINGS = {
    False: "Quotes were read as ordinary characters in TSV files whose rows fit their header only so.",
    "escaped": "A backslash was read as escaping the next character, in CSV or TSV files that fit only so.",
    "backslash": "A backslash was read as escaping a quote, as Spark writes it, in files that fit only so.",
}


@dataclass(frozen=True)
class _Top:
    """The row that would be the header if the table began in a certain line."""

    line: int
    dialect: Dialect
    cells: list[str]
    text: str

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class CsvReader(Reader):
    def inspect(self, part: Part) -> Inspection:
        # Spreadsheets leave columns with neither a name nor a value.
        unused = {name for name, cell in zip(self._names, self._header, strict=True) if not cell}
        records, good, first_bad = 0, False, None
        for item in self._records():
            records += 1
            if not isinstance(item, Skipped):
                good, unused = True, unused and {name for name in unused if not item[1][name]}
            elif item.reason == "bad_row":
                first_bad = first_bad or item
        if first_bad and not good:
            raise MalformedInput(
                f"no row fits the header: {first_bad.detail}. See the options `header_line` and `delimiter`"
            )
        schema = pa.schema((name, pa.string()) for name in self._names if name not in unused)
        return Inspection(schema, records, notes={"untyped": True})

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        for batch in batches(self._records(), _characters, rows_at_once(schema)):
            records = Records.of(batch)
            try:
                yield from list(records.in_schema(schema))
            except UnicodeEncodeError:
                records.values = [{name: self.mended(row[name]) for name in row} for row in records.values]
                yield from records.in_schema(schema)

    @cached_property
    def _head(self) -> tuple[str, str]:
        return read_head(self.file, self.options.encoding)

    @cached_property
    def _top(self) -> _Top:
        lines = list(io.StringIO(self._head[0], newline=""))
        hint = _EXCEL_HINT.match(self._head[0])
        # A TSV file with no tab has one column, unless its first line shows another delimiter.
        misnamed = "\t" not in self._head[0] and self.options.header_line != 0 and _NAMES.match(self._head[0])
        tab = None if misnamed or Suffixes.of(self.file.path).format == ".csv" else "\t"
        delimiter = self.options.delimiter or (hint[1] if hint else tab)
        if self.options.header_line:
            return _top_at(lines, self.options.header_line, delimiter)
        numbers = (
            number for number, line in enumerate(lines, 1) if line.strip(",;| \t\r\n") and number > bool(hint)
        )
        tops = [_top_at(lines, number, delimiter) for number in islice(numbers, _MOST_TITLE_LINES)]
        if not tops:
            return _top_at(lines, 1 + bool(hint), delimiter)
        found = tops[0] if self.options.header_line == 0 else _below_title(tops, self.options.text_column)
        if found is not tops[0]:
            self.note("Lines above the header of a CSV or TSV file were taken for its title, and left out.")
        return found

    @cached_property
    def _header(self) -> list[str]:
        """Each column's name, which may be empty."""
        dialect = replace(self._top.dialect, quoting=self.options.quoting is not False)
        row = next(self._rows_from_top(dialect, _MAX_HEADER_BYTES), Row(0, "", []))
        if row.cells is None:
            raise MalformedInput(
                f"the header cannot be read: {row.error or 'it is too long'}. {_QUOTE_ADVICE}"
            )
        return ["" if self.options.header_line == 0 else self.mended(cell.strip()) for cell in row.cells]

    @cached_property
    def _names(self) -> list[str]:
        names = [name or f"column_{number}" for number, name in enumerate(self._header, 1)]
        check_names(names, ". If the file has no header, set the option `header_line` to 0")
        return names

    def _rows_from_top(self, dialect: Dialect, limit: int) -> Iterator[Row]:
        with open_text(self.file, self._head[1], newline="") as stream:
            for _ in range(1, self._top.line):
                stream.readline(_MAX_HEADER_BYTES)
            yield from Rows(stream.readline, dialect, limit, self._top.line)

    def _rows(self, quoting: Quoting) -> Iterator[Row]:
        """The rows below the header that are not blank."""
        rows = self._rows_from_top(replace(self._top.dialect, quoting=quoting), self.limit)
        for row in islice(rows, int(self.options.header_line != 0), None):
            if (
                row.cells is None
                or any(map(str.strip, row.cells))
                or (len(self._names) == 1 and '"' in row.text)
            ):
                yield row

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= len(self._names) and not any(cells[len(self._names) :])

    def _records(self) -> Iterator[Record | Skipped]:
        for position, row in enumerate(self._rows(self._quoting)):
            if row.error:
                trouble = (
                    f"the row that starts in line {row.line} cannot be read: {row.error}. {_QUOTE_ADVICE}"
                )
                if row.runs_on:
                    raise MalformedInput(trouble)
                yield Skipped(position, "bad_row", trouble)
            elif row.cells is None:
                yield self.too_large(position)
            elif not self._fits(row.cells):
                detail = f"line {row.line} has {len(row.cells)} cells, but the header has {len(self._names)}"
                if breaks := row.text.rstrip().count("\n"):
                    detail += f"; its quotes run on to line {row.line + breaks}"
                yield Skipped(position, "bad_row", detail)
            else:
                yield position, dict(zip(self._names, row.cells, strict=False))

    @cached_property
    def _quoting(self) -> Quoting:
        """The standard one, unless fewer of the file's rows go against another."""
        if self.options.quoting is not None:
            return self.options.quoting
        may_be_plain = self._top.dialect.delimiter == "\t" and not self._top.text.startswith('"')
        found_marks = self._marks_among(['"', '\\"', "\\" + self._top.dialect.delimiter, "\\\n"])
        fitting: dict[Quoting, object] = {
            "backslash": '\\"' in found_marks,
            "escaped": found_marks - {'"'},
            False: may_be_plain and found_marks,
        }
        others = [quoting for quoting, may_fit in fitting.items() if may_fit]
        if not others:
            return True
        trials: dict[Quoting, _Trial] = {True: self._trial(True)}
        # Only quotes that may as well be text leave room for doubt about a file without faults.
        trials |= {each: self._trial(each) for each in others if trials[True].faults or each is False}
        best = min(trials, key=lambda quoting: trials[quoting].faults)
        found, plain = trials[best], trials.get(False)
        if (
            best is True
            and plain
            and plain.faults == found.faults < math.inf
            and found.needless
            and not found.needed
        ):
            raise MalformedInput(
                f"the quotes in line {found.needless} may enclose a cell or be part of the text. "
                "Set the option `quoting` to true if they enclose it, or else to false"
            )
        if best is not True:
            self.note(_QUOTINGS[best])
        return best

    def _marks_among(self, marks: list[str]) -> set[str]:
        found, last = set[str](), ""
        with open_text(self.file, self._head[1], newline="") as stream:
            while len(found) < len(marks) and (piece := stream.read(BUFFER_BYTES)):
                piece, last = last + piece, piece[-1]
                found.update(mark for mark in marks if mark[0] in piece and mark in piece)
        return found

    def _trial(self, quoting: Quoting) -> "_Trial":
        trial = _Trial()
        for row in self._rows(quoting):
            if row.runs_on:
                return _Trial(math.inf)
            # A row over the limit may be many that an open quote has joined.
            if row.cells is None or not self._fits(row.cells):
                trial.faults += 1
            elif quoting == "escaped":
                trial.faults += not _is_escaped(row.text, self._top.dialect.delimiter)
            elif quoting and '"' in row.text:
                trial.judge_quotes(row.line, row.text, row.cells, quoting)
        return trial


@dataclass
class _Trial:
    """How a file fares under one quoting."""

    faults: float = 0
    needed: bool = False
    """Whether some cell is quoted as only a writer would do it."""
    needless: int = 0
    """The first line with quotes that may as well be text."""

    def judge_quotes(self, line: int, text: str, cells: list[str], quoting: Quoting) -> None:
        with_quotes = [cell for cell in cells if '"' in cell]
        # A writer that quotes at all leaves no quote bare.
        if any(_quoted(cell, quoting) not in text for cell in with_quotes):
            self.faults += 1
        # DuckDB also quotes what holds a `#`, and others what has spaces around it or is empty.
        elif with_quotes or any(
            f'"{cell}"' in text for cell in cells if "#" in cell or cell != (cell.strip() or None)
        ):
            self.needed = True
        else:
            self.needless = self.needless or line


def _quoted(cell: str, quoting: Quoting) -> str:
    inside = cell.replace('"', '""') if quoting is True else cell.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{inside}"'


def _is_escaped(text: str, delimiter: str) -> bool:
    """Whether each backslash of a row escapes what needs it, and each other quote is at a cell's edge."""
    mark = re.escape(delimiter)
    rest = re.sub(rf'\\["\\\r\n{mark}]', "x", text)
    return "\\" not in rest and '"' not in re.sub(rf'(?<![^{mark}])"[^"]*"(?![^{mark}\r\n])', "", rest)


def _top_at(lines: list[str], number: int, delimiter: str | None) -> _Top:
    lines = lines[number - 1 : number - 1 + _MOST_TITLE_LINES]
    text = "".join(lines)
    # Quoted names may hold any character, so they are left out.
    bare = re.split(r"[\r\n]", re.sub(r'"[^"]*"', "_", text), maxsplit=1)[0]
    delimiter = delimiter or max(",;\t|", key=bare.count)
    spaced = 0 < bare.count(delimiter) == bare.count(delimiter + " ")
    cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced), [])
    return _Top(number, Dialect(delimiter, spaced=spaced), cells, text)


def _below_title(tops: list[_Top], text_column: str) -> _Top:
    """The first row, unless it is a title: narrower than a row below it, or set off from it by a gap."""
    for index, top in enumerate(tops):
        if any(names_text(cell.strip(), text_column) for cell in top.cells):
            after_gap = index and top.line > tops[index - 1].line + 1 and top.filled > 1
            is_prose = (above.dialect != top.dialect or above.filled < top.filled for above in tops[:index])
            return top if after_gap or (top.filled > 1 and all(is_prose)) else tops[0]
    # With no name to go by, only a lone cell above an even table is a title.
    index = next((n for n, top in enumerate(tops) if top.filled > 1 or not "".join(top.cells[:1]).strip()), 0)
    below = tops[index : index + 2]
    even = len(below) == 2 and below[0].filled == len(below[0].cells) == len(below[1].cells)
    return tops[index] if even else tops[0]


def _characters(item: Record | Skipped) -> int:
    return 0 if isinstance(item, Skipped) else sum(map(len, item[1].values()))
