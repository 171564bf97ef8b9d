"""Finds which kinds of value each JSON field holds, and the Arrow type that keeps them unchanged."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from transforms.errors import MalformedInput
from transforms.ingest._documents.reader import check_names, leaves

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
        self._items: Counter[FieldPath] = Counter()

    def add(self, records: list[dict[str, Any]], positions: list[int]) -> None:
        new = {(path, kind) for path, kind in self._pairs(records) if kind not in self.first[path]}
        self._place(new, records, positions)

    def _place(self, new: set[tuple[FieldPath, str]], records: list[Any], positions: list[int]) -> None:
        """Looks at ever longer stretches, so that all fields share one search."""
        if len(records) == 1:
            for path, kind in sorted(new, key=lambda pair: pair[1]):
                self.first[path][kind] = positions[0]
            return
        start = 0
        while new:
            stretch = slice(start, 2 * start + 1)
            here = new & Survey(self.string_columns)._pairs(records[stretch])
            self._place(here, records[stretch], positions[stretch])
            new, start = new - here, stretch.stop

    def _pairs(self, records: list[dict[str, Any]]) -> set[tuple[FieldPath, str]]:
        return {(path, kind) for path, kinds in self._kinds_below((), records) for kind in kinds}

    def found(self) -> list[tuple[FieldPath, dict[str, int]]]:
        return list(self.first.items())

    def items(self) -> list[tuple[FieldPath, int]]:
        """How many items the lists at each path hold in all."""
        return list(self._items.items())

    def _kinds_below(self, path: FieldPath, objects: list[Any]) -> Iterator[tuple[FieldPath, set[str]]]:
        keys = dict.fromkeys(chain.from_iterable(objects))
        for key in keys:
            self._register((*path, key))
        for key, values in _by_key(objects, keys).items():
            if path or key not in self.string_columns:
                yield from self._kinds_at((*path, key), values)

    def _kinds_at(self, path: FieldPath, values: list[Any]) -> Iterator[tuple[FieldPath, set[str]]]:
        kinds = _kinds(values)
        yield path, kinds
        if OBJECT in kinds:
            yield from self._kinds_below(path, [value for value in values if type(value) is dict])
        if LIST in kinds:
            self._register((*path, None))
            items = list(chain.from_iterable(value for value in values if type(value) is list))
            self._items[*path, None] += len(items)
            yield from self._kinds_at((*path, None), items)

    def _register(self, path: FieldPath) -> None:
        if path in self.first:
            return
        check_names([path[-1] or ""])
        self.first[path] = {}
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


def _by_key(objects: list[dict[str, Any]], keys: Collection[str]) -> Mapping[str, list[Any]]:
    if len(keys) * len(objects) <= 4 * sum(map(len, objects)):
        return {key: [each.get(key) for each in objects] for key in keys}
    # Most objects lack most keys, and asking each for all would take their product.
    found = defaultdict(list)
    for each in objects:
        for key, value in each.items():
            found[key].append(value)
    return found


def share_a_type(kind: str, other: str) -> bool:
    pair = {kind, other}
    return len(pair) == 1 or (pair <= NUMBERS and pair not in _NO_COMMON_TYPE)


def widest_list_item(data_type: pa.DataType) -> int:
    """The most fields that an item of any list within the type has."""
    if pa.types.is_list(data_type):
        return leaves(data_type.value_type)
    return max((widest_list_item(data_type.field(n).type) for n in range(data_type.num_fields)), default=0)


def arrow_type(path: FieldPath, fields: Mapping[FieldPath, Collection[str]]) -> pa.DataType:
    """The type at `path`, given each field's kinds, which must share a type."""
    kinds = fields[path]
    if OBJECT in kinds:
        below: dict[str | None, dict[FieldPath, Collection[str]]] = defaultdict(dict)
        for each in fields:
            if len(each) > len(path):
                below[each[len(path)]][each] = fields[each]
        return pa.struct([(key, arrow_type((*path, key), inner)) for key, inner in below.items()])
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
