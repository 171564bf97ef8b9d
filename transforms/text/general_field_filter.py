import ast
import operator
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, ClassVar

import pyarrow as pa

from transforms.base import Context, Filter, Verdict
from transforms.columns import is_list, is_number, is_text
from transforms.errors import UsageError
from transforms.shared.operators import ALIASES
from transforms.text._fields import field_values

COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}


class GeneralFieldFilter(Filter):
    """Keeps the documents that meet a condition in Python's syntax. The others go as `condition`.

    It takes fields, constants, lists, comparisons, `in`, `and`, `or` and `not`. A comparison with a null is
    false, except for `not in`. For functions and arithmetic, use `filter`.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    filter_condition: str
    """Such as `10 < meta.stars <= 30 and lang in ['en', 'de']`."""

    def needs(self) -> list[str]:
        return []

    def check_columns(self, schema: pa.Schema) -> None:
        try:
            self._values(lambda key: [_example(field_values(schema.empty_table(), key).type)], 1)
        except (SyntaxError, ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"`filter_condition` will not do: {error}.") from None

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        values = self._values(lambda key: field_values(batch, key).to_pylist(), len(batch))
        return Verdict([not value for value in values], "condition", f"it fails {self.filter_condition}")

    def _values(self, field: Callable[[str], list[Any]], rows: int) -> list[Any]:
        """The syntax tree is walked, and never run."""

        def values(node: ast.expr) -> list[Any]:
            match node:
                case ast.Name() | ast.Attribute():
                    return field(ast.unparse(node))
                case ast.BoolOp(kind, parts):
                    join = all if isinstance(kind, ast.And) else any
                    return [*map(join, zip(*map(values, parts), strict=True))]
                case ast.UnaryOp(ast.Not(), part):
                    return [not value for value in values(part)]
                case ast.Compare(first, kinds, others) if COMPARISONS.keys() >= {*map(type, kinds)}:
                    pairs = zip(kinds, pairwise(map(values, [first, *others])), strict=True)
                    return [*map(all, zip(*(_compared(kind, *sides) for kind, sides in pairs), strict=True))]
            try:
                return [ast.literal_eval(node)] * rows
            except ValueError:
                raise ValueError(f"it cannot work out `{ast.unparse(node)}`. `filter` takes SQL") from None

        return values(ast.parse(self.filter_condition.strip(), "the condition", "eval").body)


def _compared(kind: ast.cmpop, left: list[Any], right: list[Any]) -> list[Any]:
    compare, with_null = COMPARISONS[type(kind)], isinstance(kind, ast.NotIn)
    return [with_null if a is None or b is None else compare(a, b) for a, b in zip(left, right, strict=True)]


def _example(kind: pa.DataType) -> Any:
    """A value on which a comparison that does not fit the type fails before any work."""
    if is_number(kind) or kind == pa.bool_():
        return 0
    return "" if is_text(kind) else [] if is_list(kind) else None if kind == pa.null() else object()
