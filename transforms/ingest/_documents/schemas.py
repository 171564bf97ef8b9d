"""Joins what was found in every input into one schema, or names the two values that disagree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import pyarrow as pa

from transforms.columns import IDENTITY
from transforms.errors import UsageError
from transforms.ingest._documents import json_types
from transforms.ingest._documents.json_types import FieldPath
from transforms.source import Inspection


def column_names(parts: Sequence[Inspection]) -> list[str]:
    """An input's own columns, in order of first appearance."""
    found = (path[0] for part in parts for path, _ in part.notes.get("found", ()))
    names = dict.fromkeys([*(name for part in parts for name in part.schema.names), *found])
    return [name for name in names if name not in IDENTITY.names]


def merge(inputs: Mapping[str, Sequence[Inspection]], string_columns: Sequence[str]) -> pa.Schema:
    columns: dict[str, _Column] = {}
    for source in sorted(inputs):
        for name in column_names(inputs[source]):
            columns.setdefault(name, _Column(name))
        first_position = 0
        for part in inputs[source]:
            for stored in part.schema:
                if stored.name in columns:
                    columns[stored.name].add_stored(stored, source, part.notes.get("untyped", False))
            for path, kinds in part.notes.get("found", ()):
                if path[0] in columns:
                    places = {
                        kind: f"{source}, {part.notes['unit']} {first_position + position + 1}"
                        for kind, position in sorted(kinds.items(), key=lambda item: item[::-1])
                    }
                    columns[path[0]].add_json(tuple(path), places)
            first_position += part.span
    return pa.schema(
        pa.field(name, pa.string()) if name in string_columns else column.merged()
        for name, column in columns.items()
    )


@dataclass
class _Column:
    name: str
    first: dict[FieldPath, dict[str, str]] = field(default_factory=dict)
    """Where each of its fields first held each kind of value."""
    in_json: dict[FieldPath, set[str]] = field(default_factory=dict)
    stored: list[pa.Field] = field(default_factory=list)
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
        self._refuse_conflicts()
        types = [stored.type for stored in self.stored]
        if self.in_json:
            types.append(json_types.arrow_type((self.name,), self.in_json))
        try:
            schemas = [pa.schema([(self.name, each)]) for each in types]
            (merged,) = pa.unify_schemas(schemas, promote_options="permissive").types
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise self._conflict((self.name,), f"has types that cannot be joined ({error})") from None
        metadata = [stored.metadata for stored in self.stored]
        agreed = metadata and not self.in_json and all(each == metadata[0] for each in metadata)
        return pa.field(self.name, _map_types(merged, _storable), metadata=metadata[0] if agreed else None)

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


def plain_field(stored: pa.Field) -> pa.Field:
    """A Parquet column without what only says how its writer held it in memory."""
    metadata = {
        key: value for key, value in (stored.metadata or {}).items() if not key.startswith(b"PARQUET:")
    }
    return pa.field(stored.name, _map_types(stored.type, _plain), metadata=metadata or None)


def _plain(data_type: pa.DataType) -> pa.DataType:
    if isinstance(data_type, pa.BaseExtensionType):
        return _map_types(data_type.storage_type, _plain)
    if pa.types.is_dictionary(data_type):
        return _plain(data_type.value_type)
    if data_type in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.binary() if data_type in (pa.large_binary(), pa.binary_view()) else data_type


def _storable(data_type: pa.DataType) -> pa.DataType:
    """Parquet has no struct without fields, and not every reader takes its null type."""
    if data_type == pa.struct([]):
        return pa.map_(pa.string(), pa.string())
    return pa.string() if pa.types.is_null(data_type) else data_type


def _map_types(data_type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    if pa.types.is_struct(data_type):
        data_type = pa.struct([(child.name, _map_types(child.type, change)) for child in data_type])
    elif pa.types.is_map(data_type):
        data_type = pa.map_(_map_types(data_type.key_type, change), _map_types(data_type.item_type, change))
    elif _is_list(data_type):
        data_type = pa.list_(_map_types(data_type.value_type, change))
    return change(data_type)


def _is_list(data_type: pa.DataType) -> bool:
    return type(data_type) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _kinds_in(path: FieldPath, data_type: pa.DataType) -> Iterator[tuple[FieldPath, str]]:
    if pa.types.is_struct(data_type):
        yield path, json_types.OBJECT
        for child in data_type:
            yield from _kinds_in((*path, child.name), child.type)
    elif _is_list(data_type):
        yield path, json_types.LIST
        yield from _kinds_in((*path, None), data_type.value_type)
    elif not pa.types.is_null(data_type):
        kinds = {
            json_types.TEXT: pa.types.is_string,
            json_types.BOOLEAN: pa.types.is_boolean,
            json_types.INTEGER: pa.types.is_integer,
            json_types.FRACTION: pa.types.is_floating,
            "a decimal": pa.types.is_decimal,
            "a timestamp": pa.types.is_timestamp,
        }
        yield path, next((kind for kind, test in kinds.items() if test(data_type)), str(data_type))
