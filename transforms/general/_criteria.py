"""SQL conditions on one row: parsed, checked and run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.errors import UsageError, did_you_mean, first_line
from transforms.general._duckdb import Node, rows, select, sql_of, syntax_tree
from transforms.general._sql_guards import guarded

ROW_ERRORS = (duckdb.DataError, duckdb.InvalidInputException)
REFUSED_CLASSES = {
    "SUBQUERY": "a subquery",
    "WINDOW": "a window function",
    "STAR": "* or COLUMNS",
    "PARAMETER": "a parameter",
    "POSITIONAL_REFERENCE": "a column's number",
}
# They read the clock or the database. DuckDB itself marks only random ones and those with effects.
OUTSIDE_THE_ROW = re.compile(
    r"(get_)?current_\w+|localtime(stamp)?|now|today|ago|age|transaction_timestamp|(session_)?user"
    r"|pg_\w+|txid_current|version|getvariable|in_search_path|format_type|get_block_size"
    r"|json_(de)?serialize_\w+"
)
# For `column <comparison> number`: whether the number is a minimum, and whether a maximum.
BOUNDS = {
    "COMPARE_GREATERTHAN": (True, False),
    "COMPARE_GREATERTHANOREQUALTO": (True, False),
    "COMPARE_LESSTHAN": (False, True),
    "COMPARE_LESSTHANOREQUALTO": (False, True),
    "COMPARE_EQUAL": (True, True),
}


@dataclass(frozen=True)
class Criterion:
    text: str
    tree: Node

    @property
    def sql(self) -> str:
        # The line break ends a trailing comment.
        return f"({self.text}\n)"

    def columns(self, schema: pa.Schema) -> list[str]:
        """The columns that it reads, in the order in which it names them."""
        folded = {name.lower(): name for name in schema.names}
        found = (name if name in schema.names else folded.get(name.lower()) for name in self._names())
        return list(dict.fromkeys(filter(None, found)))

    def _names(self) -> list[str]:
        # `title.lower()` parses as a function in a schema called `title`.
        return [
            name
            for node in _walk(self.tree)
            for name in node.get("column_names", [])[:1] or [node.get("catalog") or node.get("schema")]
            if name
        ]

    def check(self, schema: pa.Schema) -> None:
        """Raises UsageError unless it gives each row of such a table the same yes or no in every run."""
        columns = self.columns(schema)
        known = {name.lower() for name in columns}
        unknown = [name for name in self._names() if name.lower() not in known]
        for name in unknown:
            if OUTSIDE_THE_ROW.fullmatch(name.lower()):
                raise _refused(self.text, name)
        table = pa.schema([schema.field(name) for name in columns] or [schema.field(-1)]).empty_table()
        try:
            # Aggregates and UNNEST are allowed after SELECT, but not after WHERE.
            found = select(self.sql, table, where=self.sql).schema.field(0).type
        except duckdb.Error as error:
            if missing := [name for name in unknown if f'"{name}"' in first_line(error)]:
                hint = did_you_mean(missing[0], schema.names, "columns")
                raise UsageError(f"there is no column '{missing[0]}' for `{self.text}`. {hint}") from error
            raise UsageError(f"the criterion `{self.text}` is wrong: {first_line(error)}") from error
        if not (pa.types.is_boolean(found) or pa.types.is_integer(found)):
            raise UsageError(f"the criterion `{self.text}` gives {found}, not true or false.")

    def thresholds(self) -> list[Threshold]:
        """The bounds on single columns that a row must meet, unless what follows an OR exempts it."""
        return list(_thresholds(self.tree))

    def bounds(self) -> list[Threshold]:
        """Those, and the bounds of which a row must meet only one."""
        return list(_thresholds(self.tree, with_choices=True))


@cache
def parse(text: str) -> Criterion:
    # What parses both with and without brackets around it is one expression and nothing more.
    try:
        syntax_tree(text)
        tree = syntax_tree(f"({text}\n)")
    except ValueError as error:
        raise UsageError(f"the criterion `{text}` is not one SQL expression: {error}") from None
    for node in _walk(tree):
        if refused := REFUSED_CLASSES.get(node.get("class", "")):
            raise _refused(text, refused)
        name = node.get("function_name", "").lower()
        if name and (OUTSIDE_THE_ROW.fullmatch(name) or name in _volatile_functions()):
            raise _refused(text, f"{name}()")
    return Criterion(text, tree)


def evaluate(criteria: Sequence[Criterion], batch: pa.Table, any_suffices: bool) -> NDArray[np.bool_]:
    """For each criterion, whether it holds for each row. Null is false.

    So is an error, in a row whose fate the criteria before it have settled.
    """
    names = {name for criterion in criteria for name in criterion.columns(batch.schema)}
    # DuckDB cannot tell `size` from `Size`, so criteria that read such twins run apart.
    if len({name.lower() for name in names}) == len(names):
        with suppress(*ROW_ERRORS):
            return _holds(criteria, batch)
    results = np.zeros((len(criteria), len(batch)), np.bool_)
    settled = np.zeros(len(batch), np.bool_)
    for criterion, holds in zip(criteria, results, strict=True):
        try:
            holds[~settled] = _holds([criterion], batch.filter(~settled))[0]
        except ROW_ERRORS as error:
            raise UsageError(
                f"the criterion `{criterion.text}` fails on a row: {first_line(error)}"
            ) from error
        holds[settled] = _holds([criterion], batch.filter(settled), "TRY")[0]
        settled |= holds == any_suffices
    return results


def _holds(criteria: Sequence[Criterion], batch: pa.Table, wrapper: str = "") -> NDArray[np.bool_]:
    names = dict.fromkeys(name for criterion in criteria for name in criterion.columns(batch.schema))
    table = batch.select(list(names) or [batch.num_columns - 1])
    columns = tuple((column.name, column.type) for column in table.schema)
    tests = (
        f"coalesce({wrapper}(({_guarded_sql(each.text, columns)})::BOOLEAN), false)" for each in criteria
    )
    return np.array([column.to_numpy() for column in select(", ".join(tests), table).columns], np.bool_)


@cache
def _guarded_sql(text: str, columns: tuple[tuple[str, pa.DataType], ...]) -> str:
    return sql_of(guarded(parse(text).tree, pa.schema(columns)))


@cache
def _volatile_functions() -> set[str]:
    return {
        name for (name,) in rows("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
    }


def _refused(text: str, what: str) -> UsageError:
    return UsageError(f"the criterion `{text}` uses {what}, but may depend only on the values of one row.")


def _walk(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from _walk(child)


def _thresholds(node: Node, with_choices: bool = False) -> Iterator[Threshold]:
    if node["type"] == "CONJUNCTION_AND" or (with_choices and node["type"] == "CONJUNCTION_OR"):
        for child in node["children"]:
            yield from _thresholds(child, with_choices)
    elif node["type"] == "CONJUNCTION_OR":
        rule, *exceptions = (list(_thresholds(child)) for child in node["children"])
        yield from [] if any(exceptions) else rule
    elif node["type"] == "COMPARE_BETWEEN":
        yield from _bound(node["input"], node["lower"], True, False)
        yield from _bound(node["input"], node["upper"], False, True)
    elif node["type"] in BOUNDS:
        is_minimum, is_maximum = BOUNDS[node["type"]]
        yield from _bound(node["left"], node["right"], is_minimum, is_maximum)
        yield from _bound(node["right"], node["left"], is_maximum, is_minimum)


def _bound(column: Node, constant: Node, is_minimum: bool, is_maximum: bool) -> Iterator[Threshold]:
    is_column = column["class"] == "COLUMN_REF" and len(column["column_names"]) == 1
    if is_column and (number := _number(constant)) is not None:
        yield Threshold(
            column["column_names"][0], number if is_minimum else None, number if is_maximum else None
        )


def _number(node: Node) -> float | None:
    literal = node.get("literal", {})
    return float(literal["text"]) if literal.get("kind") in ("INTEGER", "NUMERIC") else None
