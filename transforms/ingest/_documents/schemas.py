"""Joins what was found in every input into one schema, or names the two values that disagree."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import pyarrow as pa

from transforms.columns import LINEAGE
from transforms.errors import UsageError
from transforms.ingest._documents import json_types
from transforms.ingest._documents.arrow_types import is_any_list, map_types, storable
from transforms.ingest._documents.json_types import FieldPath
from transforms.source import Inspection

_ANY_SPARSENESS_BELOW = 20_000_000
_MOST_SLOTS_PER_BYTE = 4
_BYTES = "binary data"


def column_names(parts: Sequence[Inspection]) -> list[str]:
    """An input's own columns, in order of first appearance."""
    found = (path[0] for part in parts for path, _ in part.notes.get("found", ()))
    names = dict.fromkeys([*(name for part in parts for name in part.schema.names), *found])
    for name in LINEAGE:
        names.pop(name, None)
    return list(names)


def merge(inputs: Mapping[str, Sequence[Inspection]], string_columns: Collection[str]) -> pa.Schema:
    columns: dict[str, _Column] = {}
    for source in sorted(inputs):
        for name in column_names(inputs[source]):
            columns.setdefault(name, _Column(name))
        first_position = 0
        for part in inputs[source]:
            empty = set(part.notes.get("empty", ()))
            for stored in part.schema:
                if stored.name in columns and stored.name in empty:
                    columns[stored.name].if_empty.append(stored)
                elif stored.name in columns:
                    columns[stored.name].add_stored(stored, source, part.notes.get("untyped", False))
            for path, kinds in part.notes.get("found", ()):
                if path[0] in columns:
                    places = {
                        kind: f"{source}, {part.notes['unit']} {first_position + position + 1}"
                        for kind, position in sorted(kinds.items(), key=lambda item: item[::-1])
                    }
                    columns[path[0]].add_json(tuple(path), places)
            first_position += part.span
    schema = pa.schema(
        pa.field(name, pa.string()) if name in string_columns else column.merged()
        for name, column in columns.items()
    )
    _refuse_sparse(schema, inputs)
    return schema


@dataclass
class _Column:
    name: str
    first: dict[FieldPath, dict[str, str]] = field(default_factory=dict)
    """Where each of its fields first held each kind of value."""
    in_json: dict[FieldPath, set[str]] = field(default_factory=dict)
    stored: list[pa.Field] = field(default_factory=list)
    if_empty: list[pa.Field] = field(default_factory=list)
    """As it is in files where it has no value. Such a type counts only if there is no other."""
    in_csv: bool = False

    def add_json(self, path: FieldPath, places: dict[str, str]) -> None:
        self.in_json.setdefault(path, set()).update(places)
        for kind, place in places.items():
            self.first.setdefault(path, {}).setdefault(kind, place)

    def add_stored(self, stored: pa.Field, source: str, untyped: bool) -> None:
        self.in_csv |= untyped
        if not any(stored.equals(known, check_metadata=True) for known in self.stored):
            self.stored.append(stored)
            for path, kind in _kinds_in((self.name,), stored.type):
                self.first.setdefault(path, {}).setdefault(kind, source)

    def merged(self) -> pa.Field:
        # A CSV cell has no type, so it conflicts with nothing: the other inputs' values become text too.
        if self.in_csv:
            return pa.field(self.name, pa.string())
        # Older writers do not mark their text as such.
        if self.first.get((self.name,), {}).keys() == {json_types.TEXT, _BYTES}:
            return pa.field(self.name, pa.string())
        self._refuse_conflicts()
        fields = self.stored if any(self.first.values()) else self.if_empty[:1] or self.stored
        types = [stored.type for stored in fields]
        if len(set().union(*map(_zones, types))) > 1:
            types = [map_types(each, _in_utc) for each in types]
        if self.in_json:
            types.append(json_types.arrow_type((self.name,), self.in_json))
        try:
            schemas = [pa.schema([(self.name, each)]) for each in types]
            (merged,) = pa.unify_schemas(schemas, promote_options="permissive").types
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise self._conflict((self.name,), f"has types that cannot be joined ({error})") from None
        metadata = [stored.metadata for stored in fields]
        agreed = metadata and not self.in_json and all(each == metadata[0] for each in metadata)
        return pa.field(self.name, map_types(merged, storable), metadata=metadata[0] if agreed else None)

    def _refuse_conflicts(self) -> None:
        for path, places in sorted(self.first.items(), key=lambda item: (len(item[0]), str(item[0]))):
            if place := places.get(json_types.HUGE):
                raise self._conflict(path, f"holds {json_types.HUGE} in {place}")
            for one, other in combinations(places, 2):
                if not json_types.share_a_type(one, other):
                    raise self._conflict(
                        path, f"holds {one} in {places[one]}, but {other} in {places[other]}"
                    )

    def _conflict(self, path: FieldPath, trouble: str) -> UsageError:
        shown = self.name + "".join("[]" if key is None else f".{key}" for key in path[1:])
        return UsageError(
            f"the field '{shown}' {trouble}. "
            f"To keep such values as text, set the option `string_columns` to [{self.name}]."
        )


def _in_utc(data_type: pa.DataType) -> pa.DataType:
    zoned = pa.types.is_timestamp(data_type) and data_type.tz
    return pa.timestamp(data_type.unit, "UTC") if zoned else data_type


def _zones(data_type: pa.DataType) -> set[str]:
    if pa.types.is_timestamp(data_type):
        return {data_type.tz} - {None}
    return set().union(*(_zones(data_type.field(index).type) for index in range(data_type.num_fields)))


def _refuse_sparse(schema: pa.Schema, inputs: Mapping[str, Sequence[Inspection]]) -> None:
    """Every object gets every key that any has, so many keys that few share would fill memory with nulls."""
    items: Counter[FieldPath] = Counter()
    size = 0
    for part in (part for parts in inputs.values() for part in parts if "items" in part.notes):
        items.update({(): part.records or 0} | {tuple(path): count for path, count in part.notes["items"]})
        size += part.notes["bytes"]

    def slots(path: FieldPath, data_type: pa.DataType, count: int) -> int:
        if pa.types.is_struct(data_type):
            return sum(slots((*path, child.name), child.type, count) for child in data_type)
        if pa.types.is_list(data_type):
            return count + slots((*path, None), data_type.value_type, items[*path, None])
        return count

    found = {column.name: slots((column.name,), column.type, items[()]) for column in schema}
    if (total := sum(found.values())) > max(_ANY_SPARSENESS_BELOW, _MOST_SLOTS_PER_BYTE * size):
        name = max(found, key=found.__getitem__)
        raise UsageError(
            f"the JSON records have so many different keys that their {size:,} bytes would become "
            f"{total:,} values, nearly all null. "
            + (
                f"To keep '{name}' as JSON text, set the option `string_columns` to [{name}]."
                if found[name] > items[()]
                else "Move the rare keys into one object, and name that in the option `string_columns`."
            )
        )


def _kinds_in(path: FieldPath, data_type: pa.DataType) -> Iterator[tuple[FieldPath, str]]:
    if pa.types.is_struct(data_type):
        yield path, json_types.OBJECT
        for child in data_type:
            yield from _kinds_in((*path, child.name), child.type)
    elif is_any_list(data_type):
        yield path, json_types.LIST
        yield from _kinds_in((*path, None), data_type.value_type)
    elif not pa.types.is_null(data_type):
        kinds = {
            json_types.TEXT: pa.types.is_string,
            json_types.BOOLEAN: pa.types.is_boolean,
            json_types.INTEGER: pa.types.is_integer,
            json_types.FRACTION: pa.types.is_floating,
            "a decimal": pa.types.is_decimal,
            "a timestamp with a time zone": lambda each: pa.types.is_timestamp(each) and each.tz,
            "a timestamp": pa.types.is_timestamp,
            "a time of day": pa.types.is_time,
            "a duration": pa.types.is_duration,
            "a map": pa.types.is_map,
            _BYTES: lambda each: pa.types.is_binary(each) or pa.types.is_fixed_size_binary(each),
        }
        yield path, next((kind for kind, test in kinds.items() if test(data_type)), str(data_type))
