"""Reads a column, or a field within one, by a name with dots such as `meta.stars`."""

import pyarrow as pa
import pyarrow.compute as pc

from transforms.errors import UsageError, did_you_mean

STATS = "__dj__stats__."


def field_values(batch: pa.Table, key: str) -> pa.ChunkedArray:
    """Statistics are columns here, so `__dj__stats__.lang` is the column `lang` if there is one."""
    for name in key, key.removeprefix(STATS):
        if name in batch.schema.names:
            return _plain(batch[name])
    first, *inner = key.split(".")
    if first not in batch.schema.names:
        missing = key.removeprefix(STATS) if key.startswith(STATS) else first
        raise UsageError(
            f"there is no column '{missing}'. {did_you_mean(missing, batch.schema.names, 'columns')}"
        )
    values = batch[first]
    for name in inner:
        known = values.type.names if pa.types.is_struct(values.type) else []
        if name not in known:
            raise UsageError(f"there is no field '{name}' for '{key}'. {did_you_mean(name, known, 'fields')}")
        values = pc.struct_field(values, [name])
    return _plain(values)


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values
