"""Cells as people's files hold them: blank in many ways, and with structure kept as text."""

import ast
import json
from collections.abc import Iterable
from typing import Any, TypeAlias

from pydantic_core import from_json

Row: TypeAlias = dict[str, Any]

# With more rows alive at once, Python's garbage collector takes a quarter of the time.
ROWS_AT_ONCE = 256


class Unusable(Exception):
    """A row that gives no example. Its arguments are the ledger's reason and detail."""

    @property
    def removal(self) -> Row:
        return dict(zip(("reason", "detail"), self.args, strict=True))


def is_blank(value: Any) -> bool:
    # NaN is what pandas leaves in an empty cell.
    return value is None or value != value or value == [] or (isinstance(value, str) and not value.strip())


def first_filled(row: Row, names: Iterable[str]) -> str | None:
    for name in names:
        if name in row and not is_blank(row[name]):
            return name
    return None


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float) and value.is_integer():
        # One fraction among the inputs turns a column of whole numbers into floats.
        value = int(value)
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def parsed(value: Any) -> Any:
    """The list or object that a text spells, in JSON or as pandas writes it to CSV. Else the value."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return from_json(value)
    except ValueError:
        pass
    try:
        return from_json(json.dumps(ast.literal_eval(value.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def without_nulls(value: Any) -> Any:
    """A column of objects gives each of them the keys of all the others."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value
