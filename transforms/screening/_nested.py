"""Reaches every string of a column, however deep it lies."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.columns import is_list, is_text

Rows = NDArray[np.int64]
Rewrite = Callable[[pa.Array, Rows], pa.Array]
"""Gets strings or bytes, and the row of each. It returns that very array if nothing changes."""


def map_strings(array: pa.Array, rows: Rows, rewrite: Rewrite) -> pa.Array:
    kind = array.type
    if is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return rewrite(array, rows)
    if pa.types.is_struct(kind):
        old = array.flatten()
        new = [map_strings(child, rows, rewrite) for child in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return array
        return pa.StructArray.from_arrays(new, fields=list(kind), mask=array.is_null())
    if is_list(kind):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        items = array.flatten()
        if (
            not _holds_strings(items.type)
            or (mapped := map_strings(items, rows.repeat(lengths), rewrite)) is items
        ):
            return array
        offsets = pa.array(np.append(0, lengths.cumsum()), array.offsets.type)
        return type(array).from_arrays(offsets, mapped, kind, mask=array.is_null())
    if (plain_type := _plain(kind)) is None:
        return array
    plain = array.cast(plain_type)
    if (mapped := map_strings(plain, rows, rewrite)) is plain:
        return array
    if pa.types.is_map(kind):
        keys, values = mapped.values.flatten()
        return pa.MapArray.from_arrays(mapped.offsets, keys, values, kind, mask=array.is_null())
    return mapped.cast(kind)


def _plain(kind: pa.DataType) -> pa.DataType | None:
    """The simpler type that holds the same values."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_type)
    if pa.types.is_map(kind):
        return pa.list_(pa.struct([kind.key_field, kind.item_field]))
    return None


def _holds_strings(kind: pa.DataType) -> bool:
    return not pa.types.is_primitive(kind)
