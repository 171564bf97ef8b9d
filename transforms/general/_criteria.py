"""SQL conditions on one row: parsed, checked and run by a DuckDB that reaches nothing outside."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.errors import UsageError, did_you_mean, first_line

Node = dict[str, Any]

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
            found = _query(f"SELECT {self.sql} FROM batch WHERE {self.sql}", table).schema.field(0).type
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


@cache
def parse(text: str) -> Criterion:
    # What parses both with and without brackets around it is one expression and nothing more.
    _syntax_tree(f"SELECT 1 WHERE {text}", text)
    tree = _syntax_tree(f"SELECT 1 WHERE ({text}\n)", text)["where_clause"]
    for node in _walk(tree):
        if refused := REFUSED_CLASSES.get(node.get("class", "")):
            raise _refused(text, refused)
        name = node.get("function_name", "").lower()
        if name and (OUTSIDE_THE_ROW.fullmatch(name) or name in _volatile_functions()):
            raise _refused(text, f"{name}()")
    return Criterion(text, tree)


def evaluate(criteria: Sequence[Criterion], batch: pa.Table) -> NDArray[np.bool_]:
    """For each criterion, whether it holds for each row. Null is false."""
    names = dict.fromkeys(name for criterion in criteria for name in criterion.columns(batch.schema))
    table = batch.select(list(names) or [batch.num_columns - 1])
    # DuckDB cannot tell `size` from `Size`, so criteria that read such twins run apart.
    if len(criteria) == 1 or len({name.lower() for name in names}) == len(names):
        results = ", ".join(f"coalesce({criterion.sql}::BOOLEAN, false)" for criterion in criteria)
        try:
            return np.array(
                [column.to_numpy() for column in _query(f"SELECT {results} FROM batch", table).columns]
            )
        except (duckdb.DataError, duckdb.InvalidInputException) as error:
            if len(criteria) == 1:
                cause = first_line(error)
                raise UsageError(f"the criterion `{criteria[0].text}` fails on a row: {cause}") from error
    return np.concatenate([evaluate([criterion], batch) for criterion in criteria])


@cache
def _database() -> duckdb.DuckDBPyConnection:
    off = ["enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"]
    database = duckdb.connect(config={"threads": 1, **dict.fromkeys(off, False)})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    database.execute("SET lock_configuration = true")
    return database


def _query(sql: str, table: pa.Table) -> pa.Table:
    with _database().cursor() as cursor:
        cursor.register("batch", table)
        return cursor.sql(sql).to_arrow_table()


def _rows(sql: str, parameters: Sequence[str] = ()) -> list[Any]:
    with _database().cursor() as cursor:
        return list(cursor.execute(sql, parameters).fetchall())


@cache
def _volatile_functions() -> set[str]:
    rows = _rows("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
    return {name for (name,) in rows}


def _syntax_tree(statement: str, text: str) -> Node:
    parsed = json.loads(_rows("SELECT json_serialize_sql(?::VARCHAR)", [statement])[0][0])
    if parsed["error"] or len(parsed["statements"]) != 1:
        cause = first_line(parsed.get("error_message", "it holds several statements"))
        raise UsageError(f"the criterion `{text}` is not one SQL expression: {cause}")
    tree: Node = parsed["statements"][0]["node"]
    return tree


def _refused(text: str, what: str) -> UsageError:
    return UsageError(f"the criterion `{text}` uses {what}, but may depend only on the values of one row.")


def _walk(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from _walk(child)


def _thresholds(node: Node) -> Iterator[Threshold]:
    if node["type"] == "CONJUNCTION_AND":
        for child in node["children"]:
            yield from _thresholds(child)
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
