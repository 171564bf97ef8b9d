"""The columns that Hive, Spark, pyarrow and DuckDB keep in folder names, such as `lang=en/`."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import LINEAGE
from transforms.errors import UsageError

_NULL = "__HIVE_DEFAULT_PARTITION__"
# Only what would be spelled the same again: `007` stays text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def values_in(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, equals, value in pairs
        if name and equals and name not in LINEAGE
    }


def with_columns(schema: pa.Schema, paths: Iterable[str], string_columns: Collection[str]) -> pa.Schema:
    found: dict[str, set[str | None]] = {}
    for path in paths:
        for name, value in values_in(path).items():
            found.setdefault(name, set()).add(value)
    for name, values in found.items():
        if name not in schema.names:
            spelled = [value for value in values if value is not None]
            numbers = spelled and name not in string_columns and all(map(_INTEGER.fullmatch, spelled))
            schema = schema.append(pa.field(name, pa.int64() if numbers else pa.string()))
    return schema


def filled(table: pa.Table, path: str) -> pa.Table:
    """What the file itself holds comes first."""
    for name, value in values_in(path).items():
        index = table.schema.get_field_index(name)
        if value is not None and table[name].null_count:
            column = table.field(index)
            try:
                values = pc.fill_null(table[name], pa.scalar(value).cast(column.type))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                raise UsageError(
                    f"a folder of {path} gives '{name}' a value that is no {column.type}, as it is in other "
                    f"inputs. To keep such values as text, set the option `string_columns` to [{name}]."
                ) from None
            table = table.set_column(index, column, values)
    return table
