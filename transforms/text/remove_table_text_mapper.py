import re
from collections.abc import Iterator
from itertools import groupby
from typing import Self

import pyarrow as pa
from pydantic import Field, model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper

NUMBER = re.compile(r"[-+−($€£¥]*\d(?:[\d,.:/-]*\d)?%?\)?")
CODE = re.compile(r"[ (){}\\]")
FEWEST_NUMBERS = 4


class RemoveTableTextMapper(TextMapper):
    """Removes tables: two or more lines in a row that have equally many cells.

    Tabs or `|` part the cells. So do spaces, where a third of the cells, and at least four, are numbers
    that stand above each other.
    """

    min_col: int = Field(2, ge=2, le=20)
    """The fewest columns of a table."""
    max_col: int = Field(20, ge=2, le=20)
    """The most columns of a table."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_col > self.max_col:
            raise ValueError("`min_col` is above `max_col`")
        return self

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return [text and self._without_tables(text) for text in batch[self.text_column].to_pylist()]

    def _without_tables(self, text: str) -> str:
        lines = text.split("\n")
        tables = [*self._tables(lines)]
        for first, last in reversed(tables):
            del lines[first : last + 1]
        return "\n".join(lines) if tables else text

    def _tables(self, lines: list[str]) -> Iterator[tuple[int, int]]:
        """The first and last line of each. Blank lines may lie between its rows."""
        rows = [(self._shape(row), at) for at, line in enumerate(lines) if (row := line.strip())]
        for (separator, columns), run in groupby(rows, lambda row: row[0]):
            places = [at for _, at in run]
            if len(places) < 2 or not self.min_col <= columns <= self.max_col:
                continue
            if separator != " " or _has_columns_of_numbers([lines[at].split() for at in places]):
                yield places[0], places[-1]

    def _shape(self, row: str) -> tuple[str, int]:
        if "\t" in row:
            return "\t", row.count("\t") + 1
        if "|" in row and "||" not in row:
            inner, is_framed = row.strip("|").count("|"), row[0] == row[-1] == "|"
            # Mathematics has `|x|` and a shell has pipes, but not around each of several cells.
            if is_framed or not CODE.search(row) or 1 < inner == row.count(" | "):
                return "|", inner + 1
        return " ", len(row.split(maxsplit=self.max_col))


def _has_columns_of_numbers(rows: list[list[str]]) -> bool:
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return sum(count for count in numbers if count > 1) >= max(FEWEST_NUMBERS, len(numbers) * len(rows) / 3)
