"""CSV and TSV tables, whose cells all stay strings, and text files, each of which is one document."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from transforms.errors import MalformedInput
from transforms.ingest._documents.files import Suffixes, open_text, read_head
from transforms.ingest._documents.reader import Reader, Record, Records, batches
from transforms.source import Inspection, Part, Skipped

_EXCEL_HINT = re.compile(r"sep=(.)[\r\n]")
_QUOTE_ADVICE = "If quotes are ordinary characters in this file, set the option `quoting` to false"


class _Unnamed(str):
    """The name given to a column whose header cell is empty."""


class TextReader(Reader):
    def inspect(self, part: Part) -> Inspection:
        self._document()
        return Inspection(pa.schema([(self.text_column, pa.string())]), records=1)

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        return Records.of([self._document()]).in_schema(schema)

    def _document(self) -> Record | Skipped:
        _, encoding = read_head(self.file, self.encoding)
        with open_text(self.file, encoding) as stream:
            text = stream.read(self.max_record_bytes + 1)
        if len(text.encode()) > self.max_record_bytes:
            return self.too_large(0)
        return 0, {self.text_column: text}


class CsvReader(Reader):
    def inspect(self, part: Part) -> Inspection:
        with self._open() as (names, rows):
            # Spreadsheets leave columns with neither a name nor a value.
            records, unused = 0, [name for name in names if isinstance(name, _Unnamed)]
            for item in self._records(names, rows):
                records += 1
                if unused and not isinstance(item, Skipped):
                    unused = [name for name in unused if not item[1][name]]
        schema = pa.schema((name, pa.string()) for name in names if name not in unused)
        return Inspection(schema, records, notes={"untyped": True})

    def read(self, part: Part, schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
        with self._open() as (names, rows):
            for batch in batches(self._records(names, rows), _characters):
                yield from Records.of(batch).in_schema(schema)

    @contextmanager
    def _open(self) -> Iterator[tuple[list[str], Any]]:
        """The column names, and a `csv.reader` that stands below the header."""
        head, encoding = read_head(self.file, self.encoding)
        hint = _EXCEL_HINT.match(head)
        # Quoted names may hold any character, so they are left out.
        header_line = re.sub(r'"[^"]*"', "_", head[hint.end() if hint else 0 :]).lstrip("\r\n ")
        header_line = next(iter(header_line.splitlines()), "")
        delimiter = self.delimiter or (hint[1] if hint else self._delimiter_in(header_line))
        csv.field_size_limit(max(csv.field_size_limit(), self.max_record_bytes))
        with open_text(self.file, encoding) as stream:
            rows = csv.reader(
                stream,
                delimiter=delimiter,
                skipinitialspace=0 < header_line.count(delimiter) == header_line.count(delimiter + " "),
                quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
                strict=True,
            )
            try:
                if hint:
                    next(rows)
                header: list[str] = next((row for row in rows if "".join(row).strip()), [])
            except csv.Error as error:
                raise MalformedInput(f"the header cannot be read: {error}. {_QUOTE_ADVICE}") from None
            names = [name.strip() or _Unnamed(f"column_{number}") for number, name in enumerate(header, 1)]
            for name, count in Counter(names).items():
                if count > 1:
                    raise MalformedInput(f"the header has {count} columns called '{name}'")
            yield names, rows

    def _delimiter_in(self, header_line: str) -> str:
        if Suffixes.of(self.file.path).format == ".tsv":
            return "\t"
        return max(",;\t|", key=header_line.count)

    def _records(self, names: list[str], rows: Any) -> Iterator[Record | Skipped]:
        position = 0
        while True:
            line = rows.line_num + 1
            try:
                row = next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                trouble = f"the row that starts in line {line} cannot be read: {error}. {_QUOTE_ADVICE}"
                # An open quote may have swallowed any number of rows.
                if rows.line_num > line:
                    raise MalformedInput(trouble) from None
                yield Skipped(position, "bad_row", trouble)
            else:
                if not any(map(str.strip, row)) and not (row == [""] and len(names) == 1):
                    continue
                if len(row) < len(names) or any(row[len(names) :]):
                    detail = f"line {line} has {len(row)} cells, but the header has {len(names)}"
                    yield Skipped(position, "bad_row", detail)
                else:
                    yield position, dict(zip(names, row, strict=False))
            position += 1


def _characters(item: Record | Skipped) -> int:
    return 0 if isinstance(item, Skipped) else sum(map(len, item[1].values()))
