"""Values are compared by 64-bit hashes, so that a row waits for its counterpart in a few bytes."""

import polars as pl
import pyarrow as pa

from transforms.columns import LINEAGE


def shared_columns(a: pa.Schema, b: pa.Schema) -> dict[str, pa.DataType | None]:
    """Each with a type that holds the values of both, if there is one: a 1 stays a 1 when its type widens."""
    names = (name for name in a.names if name in b.names and name not in LINEAGE)
    return {name: _common_type(a.field(name), b.field(name)) for name in names}


def _common_type(a: pa.Field, b: pa.Field) -> pa.DataType | None:
    try:
        return pa.unify_schemas([pa.schema([a]), pa.schema([b])], promote_options="permissive")[0].type
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None


def hashed(values: pa.ChunkedArray, common_type: pa.DataType | None = None) -> pl.Series:
    values = values.cast(common_type or values.type, safe=False)
    if pa.types.is_decimal(values.type) or pa.types.is_dictionary(values.type):
        values = values.cast(pa.string())  # Polars has no wide decimals, and hashes a dictionary's codes.
    hashes = pl.Series(values).hash()
    return hashes.set(pl.Series(values.is_null()), 0) if values.null_count else hashes
