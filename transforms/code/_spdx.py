"""Licence expressions in SPDX's syntax, and whether one is permissive."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

TABLE = Path(__file__).with_name("_licenses.parquet")
PERMISSIVE, RESTRICTED, UNKNOWN = "permissive", "restricted", "unknown"
UNKNOWN_ID, PROPRIETARY_ID = "LicenseRef-scancode-unknown", "LicenseRef-scancode-proprietary-license"
SOME_BSD_ID = "LicenseRef-BSD"
"""For a notice that says "BSD" and not which."""

_BEST_FIRST = [PERMISSIVE, UNKNOWN, RESTRICTED]
_CLASS_OF_CATEGORY = {"Permissive": PERMISSIVE, "Public Domain": PERMISSIVE, "Unstated License": UNKNOWN}
_RESTRICTING_EXCEPTIONS = {"Source-available", "Proprietary Free"}
_OPERATOR = re.compile(r"(\s+(?:AND|OR|WITH)\s+|[()])", re.IGNORECASE)
_LONGEST_EXPRESSION = 500


class License(NamedTuple):
    id: str
    kind: str
    only_grants: bool = False
    """An exception that lifts conditions of another licence."""


@cache
def known() -> dict[str, License]:
    """By each of its ids in lower case."""
    rows = (
        pq.ParquetFile(TABLE)
        .read(["id", "other_ids", "category", "is_exception"], use_threads=False)
        .to_pylist()
    )
    found = {SOME_BSD_ID.lower(): License(SOME_BSD_ID, PERMISSIVE)}
    for row in rows:
        only_grants = row["is_exception"] and row["category"] not in _RESTRICTING_EXCEPTIONS
        entry = License(row["id"], _CLASS_OF_CATEGORY.get(row["category"], RESTRICTED), only_grants)
        found[entry.id.lower()] = entry
        for other in row["other_ids"]:
            found.setdefault(other.lower(), entry)
    found["commons-clause"] = found["licenseref-scancode-commons-clause"]
    return found


def texts() -> dict[str, str]:
    """The reference text of each licence that has one."""
    table = pq.ParquetFile(TABLE).read(["id", "text"], use_threads=False).drop_null()
    return dict(zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True))


@lru_cache(4096)
def normalized(declared: str) -> str | None:
    """The expression spelt properly, or None if it is none. It mends `BSD 3-Clause` and `A/B`."""
    parts = _OPERATOR.split(declared.strip().replace("/", " OR "))
    for index, part in enumerate(parts):
        name = "-".join(part.split())
        if index % 2 or not name:
            parts[index] = f" {name.upper()} " if name.isalpha() else name
        elif entry := known().get(name.lower()) or known().get(name.lower().removesuffix("+")):
            parts[index] = entry.id
        elif re.fullmatch(r"LicenseRef-[A-Za-z0-9.-]+", name):
            parts[index] = name
        else:
            return None
    expression = "".join(parts)
    try:
        return (
            expression if len(expression) <= _LONGEST_EXPRESSION and _tree(expression) is not None else None
        )
    except Exception:  # The parser lets IndexError and others through for unbalanced brackets.
        return None


def all_of(expressions: Iterable[str]) -> str:
    return _all_of(frozenset(expressions))


@lru_cache(4096)
def _all_of(terms: frozenset[str]) -> str:
    if any("BSD-" in term for term in terms):
        terms -= {SOME_BSD_ID}
    if not any(" " in term for term in terms):
        return " AND ".join(sorted(terms))
    return str(_tree(" AND ".join(f"({term})" for term in sorted(terms))).simplify())


def ids_in(expression: str) -> list[str]:
    return [part for part in _OPERATOR.split(expression)[::2] if part]


@lru_cache(4096)
def class_of(
    expression: str, allowed: frozenset[str] = frozenset(), denied: frozenset[str] = frozenset()
) -> str:
    """OR takes its best branch, AND its worst, and WITH follows its base unless the addition restricts."""

    def of_id(name: str) -> str:
        if name in denied or name in allowed:
            return RESTRICTED if name in denied else PERMISSIVE
        return entry.kind if (entry := known().get(name.lower())) else UNKNOWN

    def of(node: Any) -> str:
        if addition := getattr(node, "exception_symbol", None):
            entry = known().get(addition.key.lower())
            names = [node.license_symbol.key, *([] if entry and entry.only_grants else [addition.key])]
            return max(map(of_id, names), key=_BEST_FIRST.index)
        if node.isliteral:
            return of_id(node.key)
        choose = min if node.operator.strip() == "OR" else max
        return choose(map(of, node.args), key=_BEST_FIRST.index)

    return of(_tree(expression))


def _tree(expression: str) -> Any:
    from license_expression import Licensing

    return Licensing().parse(expression, simple=True)
