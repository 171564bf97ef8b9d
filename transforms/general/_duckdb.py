"""A DuckDB that reaches nothing outside, and takes every Arrow number type."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa

from transforms.errors import first_line

Node: TypeAlias = dict[str, Any]
"""Part of DuckDB's syntax tree. Its form is not documented, hence the upper bound on DuckDB's version."""

# A DECIMAL has 38 digits, and what it is compared with must fit in front of its point.
MAX_DIGITS, MAX_SCALE = 38, 28


@cache
def _database() -> duckdb.DuckDBPyConnection:
    off = ["enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"]
    database = duckdb.connect(config={"threads": 1, **dict.fromkeys(off, False)})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    # `typeof` is settled before the first row, so a value of another type is not computed for this.
    database.execute(
        "CREATE MACRO is_float_nan(x) AS "
        "CASE WHEN typeof(x) IN ('FLOAT', 'DOUBLE') THEN isnan(TRY_CAST(x AS DOUBLE)) ELSE false END"
    )
    database.execute("SET lock_configuration = true")
    return database


def select(expressions: str, table: pa.Table, where: str = "true") -> pa.Table:
    # Arrow has no wider type in which the difference of two of these could be negative.
    unsigned = [
        '"{}"'.format(each.name.replace('"', '""')) for each in table.schema if each.type == pa.uint64()
    ]
    replaced = f"REPLACE ({', '.join(f'{name}::HUGEINT AS {name}' for name in unsigned)})" if unsigned else ""
    with _database().cursor() as cursor:
        cursor.register("batch", pa.table(list(map(_widened, table.columns)), table.schema.names))
        query = f"SELECT {expressions} FROM (SELECT * {replaced} FROM batch) AS batch WHERE {where}"
        return cursor.sql(query).to_arrow_table()


def rows(sql: str, parameters: Sequence[str] = ()) -> list[Any]:
    with _database().cursor() as cursor:
        return list(cursor.execute(sql, parameters).fetchall())


def syntax_tree(expression: str) -> Node:
    """Raises ValueError unless it could follow WHERE."""
    tree: Node = _statement(expression)["statements"][0]["node"].get("where_clause")
    return tree


def sql_of(tree: Node) -> str:
    statement = _statement("true")
    statement["statements"][0]["node"]["where_clause"] = tree
    [(sql,)] = rows("SELECT json_deserialize_sql(?::JSON)", [json.dumps(statement)])
    return str(sql).removeprefix("SELECT 1 WHERE ")


def _statement(expression: str) -> Node:
    [(serialized,)] = rows("SELECT json_serialize_sql(?::VARCHAR)", [f"SELECT 1 WHERE {expression}"])
    parsed: Node = json.loads(serialized)
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise ValueError(first_line(parsed.get("error_message", "it holds several statements")))
    return parsed


def _widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    wide = _with_leaves(column.type, _wide_type)
    if wide == column.type:
        return column
    # By way of text, since Arrow does not round a decimal to the nearest float.
    spelled = _with_leaves(column.type, lambda kind: pa.string() if _is_long_decimal(kind) else kind)
    return column.cast(spelled).cast(wide)


def _wide_type(kind: pa.DataType) -> pa.DataType:
    """One that DuckDB knows, and in which `100 * votes` does not overflow."""
    if pa.types.is_integer(kind) and kind.bit_width < 64:
        return pa.int64()
    if pa.types.is_decimal(kind):
        return pa.float64() if _is_long_decimal(kind) else pa.decimal128(kind.precision, kind.scale)
    return pa.float32() if kind == pa.float16() else kind


def _is_long_decimal(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_decimal(kind) and not (kind.precision <= MAX_DIGITS and 0 <= kind.scale <= MAX_SCALE)
    )


def _with_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([child.with_type(_with_leaves(child.type, change)) for child in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_leaves(kind.key_type, change), _with_leaves(kind.item_type, change))
    if pa.types.is_nested(kind):
        return pa.list_(_with_leaves(kind.value_type, change))
    return change(kind)
