"""Rewrites a condition to mean what it says.

As written, DuckDB puts NaN above every number, and computes both sides of AND and OR for all rows.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.general._duckdb import Node, syntax_tree

OPERANDS = {
    "COMPARE_BETWEEN": ("input", "lower", "upper"),
    **{
        f"COMPARE_{name}": ("left", "right")
        for name in (
            "EQUAL",
            "NOTEQUAL",
            "LESSTHAN",
            "LESSTHANOREQUALTO",
            "GREATERTHAN",
            "GREATERTHANOREQUALTO",
        )
    },
}
# These turn NaN into a number. Each has the test that finds it in an argument.
HIDE_NAN = {"least": "is_float_nan({})", "sign": "is_float_nan({})", "list_min": "is_float_nan(list_max({}))"}


def guarded(tree: Node, schema: pa.Schema) -> Node:
    """A condition that is true for the rows to keep, and false or null for the others."""
    return _condition(tree, True, schema)


def _condition(node: Node, wanted: bool, schema: pa.Schema) -> Node:
    """A condition that gives `wanted` wherever this one does, and stops as soon as that is settled."""
    if node["type"] == "OPERATOR_NOT":
        return _filled("NOT p0", [_condition(node["children"][0], not wanted, schema)])
    if node["class"] != "CONJUNCTION":
        found: Node = _value(node, schema)
        return found
    parts = [_condition(child, wanted, schema) for child in node["children"]]
    one_suffices = (node["type"] == "CONJUNCTION_OR") == wanted
    test, result = (f"IS {wanted}", wanted) if one_suffices else (f"IS NOT {wanted}", not wanted)
    cases = " ".join(f"WHEN p{at} {test} THEN {result}" for at in range(len(parts)))
    return _filled(f"CASE {cases} ELSE {not result} END", parts)


def _value(node: Any, schema: pa.Schema) -> Any:
    if isinstance(node, list):
        return [_value(child, schema) for child in node]
    if not isinstance(node, dict):
        return node
    if node.get("class") == "CONJUNCTION":
        both = [_condition(node, wanted, schema) for wanted in (True, False)]
        return _filled("CASE WHEN p0 THEN true WHEN NOT p1 THEN false END", both) | {"alias": node["alias"]}
    node = {
        key: _condition(child, True, schema) if key == "when_expr" else _value(child, schema)
        for key, child in node.items()
    }
    if test := HIDE_NAN.get(node.get("function_name", "").lower()):
        return _null_for_nan(node, [argument["expression"] for argument in node["arguments"]], test)
    if "class" not in node or not (node["type"] in OPERANDS or node["type"] == "COMPARE_IN"):
        return node
    operands = node.get("children") or [node[key] for key in OPERANDS[node["type"]]]
    # `score != 'NaN'` is SQL's way to ask for NaN.
    if any(_spells_nan(operand) for operand in operands):
        return node
    _round_like_the_column(operands, schema)
    return _null_for_nan(node, operands[:1] if "children" in node else operands, "is_float_nan({})")


def _null_for_nan(node: Node, operands: list[Node], test: str) -> Node:
    if not (operands := [operand for operand in operands if operand["class"] != "CONSTANT"]):
        return node
    tests = " OR ".join(test.format(f"p{at + 1}") for at in range(len(operands)))
    filled = _filled(f"CASE WHEN {tests} THEN NULL ELSE p0 END", [node | {"alias": ""}, *operands])
    return filled | {"alias": node["alias"]}


def _spells_nan(node: Node) -> bool:
    constant = node["child"] if node["class"] == "CAST" else node
    return bool(constant.get("literal", {}).get("text", "").lower() == "nan")


def _round_like_the_column(operands: list[Node], schema: pa.Schema) -> None:
    """A score that was stored as 0.1 in 16 or 32 bits is neither below 0.1 nor above it."""
    columns = [operand for operand in operands if operand["class"] != "CONSTANT"]
    kind = _type_of(columns[0].get("column_names", []), schema) if len(columns) == 1 else None
    if kind not in (pa.float16(), pa.float32()):
        return
    limits = np.finfo(np.float16 if kind == pa.float16() else np.float32)
    for literal in (operand["literal"] for operand in operands if operand["class"] == "CONSTANT"):
        if literal["kind"] == "NUMERIC" and float(limits.tiny) <= abs(float(literal["text"])) <= float(
            limits.max
        ):
            literal["text"] = f"{float(limits.dtype.type(literal['text'])):.17e}"


def _type_of(path: Iterable[str], schema: pa.Schema) -> pa.DataType | None:
    kind = pa.struct(schema)
    for name in path:
        children = {child.name.lower(): child.type for child in kind} if pa.types.is_struct(kind) else {}
        if (kind := children.get(name.lower())) is None:
            return None
    return kind


_template = cache(syntax_tree)


def _filled(template: str, parts: list[Node]) -> Node:
    """The template's tree, with the parts in place of p0, p1 and so on."""

    def fill(node: Any) -> Any:
        if isinstance(node, list):
            return [fill(child) for child in node]
        if not isinstance(node, dict):
            return node
        if node.get("class") == "COLUMN_REF":
            return parts[int(node["column_names"][0][1:])]
        return {key: fill(child) for key, child in node.items()}

    filled: Node = fill(_template(template))
    return filled
