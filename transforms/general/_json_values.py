"""Arrow values as JSON, with nothing rounded."""

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines


def json_rows(table: pa.Table) -> list[dict[str, Any]]:
    """The rows, ready to `encode`."""
    return [row for batch in table.to_batches() for row in _values(batch.to_struct_array())]


def columns_beyond_json(table: pa.Table) -> list[str]:
    """Those with NaN or infinity. They become null, since Arrow and Polars refuse a file that spells them."""
    return [name for name in table.schema.names if not all(map(_is_finite, table[name].chunks))]


def _is_finite(array: pa.Array) -> bool:
    if pa.types.is_struct(array.type):
        return all(map(_is_finite, array.flatten()))
    if pa.types.is_nested(array.type):
        return _is_finite(_as_lists(array).flatten())
    if pa.types.is_floating(array.type):
        return bool(pc.all(pc.is_finite(array.cast(pa.float64())), min_count=0).as_py())
    return True


def _as_lists(array: pa.Array) -> pa.Array:
    kind = array.type
    return (
        array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))) if pa.types.is_map(kind) else array
    )


def _python_will_do(kind: pa.DataType) -> bool:
    if pa.types.is_map(kind) or pa.types.is_decimal(kind) or pa.types.is_dictionary(kind):
        return False
    if pa.types.is_temporal(kind):
        # Python's own types have neither nanoseconds nor Arrow's range of years.
        return bool(pa.types.is_interval(kind))
    return all(_python_will_do(kind.field(at).type) for at in range(kind.num_fields))


def _values(array: pa.Array) -> list[Any]:
    kind = array.type
    if _python_will_do(kind):
        return list(array.to_pylist())
    if pa.types.is_dictionary(kind):
        return _values(array.dictionary_decode())
    if pa.types.is_struct(kind):
        return _objects(array)
    if pa.types.is_map(kind):
        return _maps(array)
    if pa.types.is_nested(kind):
        items = iter(_values(array.flatten()))
        return _each(pc.list_value_length(array), lambda length: list(islice(items, length)))
    if pa.types.is_decimal(kind):
        return _each(array, lambda number: f"{number:f}")
    return _each(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()), _iso_8601(kind))


def _each(array: pa.Array, convert: Callable[[Any], Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in array.to_pylist()]


def _objects(array: pa.StructArray) -> list[Any]:
    names = array.type.names
    rows = zip(array.is_valid().to_pylist(), *map(_values, array.flatten()), strict=True)
    return [dict(zip(names, values, strict=True)) if valid else None for valid, *values in rows]


def _maps(array: pa.MapArray) -> list[Any]:
    """Objects. Where their keys could not tell the entries apart, lists of [key, value]."""
    kind = array.type
    has_names = not (pa.types.is_nested(kind.key_type) or pa.types.is_floating(kind.key_type))
    has_names &= not pa.types.is_boolean(kind.key_type)

    def convert(entries: list[dict[str, Any]]) -> Any:
        pairs = [tuple(entry.values()) for entry in entries]
        return named if has_names and len(named := dict(pairs)) == len(pairs) else pairs

    return [None if entries is None else convert(entries) for entries in _values(_as_lists(array))]


def _iso_8601(kind: pa.DataType) -> Callable[[int], str]:
    if pa.types.is_date(kind):
        per_day = 1 if kind == pa.date32() else 1000 * DAY
        return lambda ticks: str(np.datetime64(ticks // per_day, "D"))
    per_second = PER_SECOND[kind.unit]
    if pa.types.is_duration(kind):
        return lambda ticks: _duration(ticks, per_second)
    if pa.types.is_time(kind):
        return lambda ticks: _moment(ticks, per_second, None).partition("T")[2]
    zone = pa.scalar(0, kind).as_py().tzinfo
    return lambda ticks: _moment(ticks, per_second, zone)


def _moment(ticks: int, per_second: int, zone: tzinfo | None) -> str:
    seconds, rest = divmod(ticks, per_second)
    try:
        text = datetime.fromtimestamp(seconds, zone or UTC).isoformat()
        clock, offset = text[:19], text[19:]
    except (OverflowError, ValueError, OSError):
        clock, offset = "", ""
    # Old local times are off by odd seconds, which ISO 8601 cannot write. Those are given in UTC too.
    if len(offset) != len("+00:00"):
        clock, offset = str(np.datetime64(seconds, "s")), "+00:00"
    return clock + _fraction(rest, per_second) + (offset.replace("+00:00", "Z") if zone else "")


def _duration(ticks: int, per_second: int) -> str:
    seconds, rest = divmod(abs(ticks), per_second)
    days, seconds = divmod(seconds, DAY)
    clock = f"T{seconds}{_fraction(rest, per_second)}S" if seconds or rest else ""
    return f"{'-' if ticks < 0 else ''}P{f'{days}D' if days or not clock else ''}{clock}"


def _fraction(ticks: int, per_second: int) -> str:
    return f".{ticks * 10**9 // per_second:09}".removesuffix("000") if ticks else ""
