"""Finds which kinds of value each JSON field holds, and the Arrow type that keeps them unchanged."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from transforms.errors import MalformedInput

FieldPath = tuple[str | None, ...]
"""The keys that lead to a value. None stands for the items of a list."""

MAX_FIELDS = 2000
MAX_DEPTH = 30

TEXT, BOOLEAN, OBJECT, LIST = "text", "true or false", "an object", "a list"
FRACTION, INTEGER, NEGATIVE = "a fraction", "an integer", "a negative integer"
LONG, UNSIGNED, HUGE = "an integer past 2^53", "an integer past 2^63", "an integer past 64 bits"
NUMBERS = {FRACTION, INTEGER, NEGATIVE, LONG, UNSIGNED, HUGE}
_KINDS = {str: TEXT, bool: BOOLEAN, dict: OBJECT, list: LIST, float: FRACTION, int: INTEGER}
_NO_COMMON_TYPE = [{FRACTION, LONG}, {FRACTION, UNSIGNED}, {NEGATIVE, UNSIGNED}]


class Survey:
    """The first position at which each field holds each kind of value."""

    def __init__(self, string_columns: Collection[str]) -> None:
        self.string_columns = string_columns
        self.first: dict[FieldPath, dict[str, int]] = {}

    def add(self, records: list[dict[str, Any]], positions: list[int]) -> None:
        # Whole columns are judged by builtins; single records only to place what is new.
        for path, kinds in list(self._kinds_below((), records)):
            known = self.first[path]
            for kind in sorted(kinds - known.keys()):
                known[kind] = next(
                    position
                    for position, record in zip(positions, records, strict=True)
                    if path[0] in record and (values := _values_at(path, record)) and kind in _kinds(values)
                )

    def found(self) -> list[tuple[FieldPath, dict[str, int]]]:
        return list(self.first.items())

    def _kinds_below(self, path: FieldPath, objects: list[Any]) -> Iterator[tuple[FieldPath, set[str]]]:
        keys = dict.fromkeys(chain.from_iterable(objects))
        for key in keys:
            self._register((*path, key))
        for key in keys:
            if path or key not in self.string_columns:
                yield from self._kinds_at((*path, key), [each.get(key) for each in objects])

    def _kinds_at(self, path: FieldPath, values: list[Any]) -> Iterator[tuple[FieldPath, set[str]]]:
        kinds = _kinds(values)
        yield path, kinds
        if OBJECT in kinds:
            yield from self._kinds_below(path, [value for value in values if type(value) is dict])
        if LIST in kinds:
            self._register((*path, None))
            items = chain.from_iterable(value for value in values if type(value) is list)
            yield from self._kinds_at((*path, None), list(items))

    def _register(self, path: FieldPath) -> None:
        self.first.setdefault(path, {})
        if len(self.first) > MAX_FIELDS or len(path) > MAX_DEPTH:
            raise MalformedInput(
                f"the records have over {MAX_FIELDS} different fields or nest over {MAX_DEPTH} deep, "
                f"reached in '{path[0]}'. To keep a field as JSON text, name it in `string_columns`"
            )


def _kinds(values: list[Any]) -> set[str]:
    types = set(map(type, values))
    kinds = {_KINDS[each] for each in types if each in _KINDS}
    if INTEGER in kinds:
        integers = values if len(types) == 1 else [value for value in values if type(value) is int]
        low, high = min(integers), max(integers)
        reached = {
            NEGATIVE: low < 0,
            LONG: max(-low, high) > 2**53,
            UNSIGNED: high >= 2**63,
            HUGE: low < -(2**63) or high >= 2**64,
        }
        kinds.update(kind for kind in reached if reached[kind])
    return kinds


def _values_at(path: FieldPath, record: dict[str, Any]) -> list[Any]:
    values: list[Any] = [record]
    for key in path:
        if key is None:
            values = [item for value in values if type(value) is list for item in value]
        else:
            values = [value[key] for value in values if type(value) is dict and key in value]
    return values


def share_a_type(kind: str, other: str) -> bool:
    pair = {kind, other}
    return len(pair) == 1 or (pair <= NUMBERS and pair not in _NO_COMMON_TYPE)


def arrow_type(path: FieldPath, fields: Mapping[FieldPath, Collection[str]]) -> pa.DataType:
    """The type at `path`, given each field's kinds, which must share a type."""
    kinds = fields[path]
    if OBJECT in kinds:
        return pa.struct([(each[-1], arrow_type(each, fields)) for each in fields if each[:-1] == path])
    if LIST in kinds:
        return pa.list_(arrow_type((*path, None), fields))
    widest_first = {
        TEXT: pa.string(),
        BOOLEAN: pa.bool_(),
        FRACTION: pa.float64(),
        UNSIGNED: pa.uint64(),
        INTEGER: pa.int64(),
    }
    return next((data_type for kind, data_type in widest_first.items() if kind in kinds), pa.null())
