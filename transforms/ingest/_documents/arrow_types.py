"""The types in which columns are stored, whichever of Arrow's many their writer chose."""

from collections.abc import Callable

import pyarrow as pa

from transforms.ingest._documents.text_columns import STAND_INS


def plain_field(stored: pa.Field) -> pa.Field:
    """A column without what only says how its writer held it in memory."""
    metadata = {
        key: value
        for key, value in (stored.metadata or {}).items()
        if not key.startswith((b"PARQUET:", b"ARROW:", b"_PL_", STAND_INS))
    }
    data_type = pa.string() if isinstance(stored.type, pa.UuidType) else map_types(stored.type, _plain)
    return pa.field(stored.name, data_type, metadata=metadata or None)


def _plain(data_type: pa.DataType) -> pa.DataType:
    if isinstance(data_type, pa.BaseExtensionType):
        return map_types(data_type.storage_type, _plain)
    if pa.types.is_dictionary(data_type):
        return _plain(data_type.value_type)
    if data_type in (pa.large_string(), pa.string_view()):
        return pa.string()
    # Parquet has no seconds, and one kind of date.
    if pa.types.is_timestamp(data_type) and data_type.unit == "s":
        return pa.timestamp("ms", data_type.tz)
    if pa.types.is_time32(data_type):
        return pa.time32("ms")
    if pa.types.is_date64(data_type):
        return pa.date32()
    return pa.binary() if data_type in (pa.large_binary(), pa.binary_view()) else data_type


def storable(data_type: pa.DataType) -> pa.DataType:
    """Parquet has no struct without fields, and not every reader takes its null type."""
    if data_type == pa.struct([]):
        return pa.map_(pa.string(), pa.string())
    return pa.string() if pa.types.is_null(data_type) else data_type


def map_types(data_type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    if pa.types.is_struct(data_type):
        data_type = pa.struct([(child.name, map_types(child.type, change)) for child in data_type])
    elif pa.types.is_map(data_type):
        data_type = pa.map_(map_types(data_type.key_type, change), map_types(data_type.item_type, change))
    elif is_any_list(data_type):
        data_type = pa.list_(map_types(data_type.value_type, change))
    return change(data_type)


def is_any_list(data_type: pa.DataType) -> bool:
    return type(data_type) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
