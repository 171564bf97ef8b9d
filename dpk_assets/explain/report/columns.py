"""Reads numbers out of a step's tables."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpk_assets.explain.report.histogram import Floats
from resources.store.reader import AssetReader
from transforms.columns import CHUNK, POSITION, is_list, is_number

GLIMPSED_SHARDS = 24
GLIMPSED_ROWS = 2000


def numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    """Nulls become NaN, and lists are flattened."""
    flat = pc.list_flatten(column) if is_list(column.type) else column
    # By way of text, so that a narrow 0.7 stays 0.7 and does not become 0.699999988.
    is_narrow = pa.types.is_float32(flat.type) or pa.types.is_decimal(flat.type)
    values = (flat.cast(pa.string()) if is_narrow else flat).cast(pa.float64(), safe=False)
    return np.array(values.to_numpy(zero_copy_only=False))


def glimpse(rows: AssetReader, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Some rows from all over the corpus: enough to choose bins by."""
    shards = rows.shards
    for shard in shards[:: -(-len(shards) // GLIMPSED_SHARDS) or 1]:
        for batch in islice(rows.batches(columns, [shard]), 1):
            yield batch.take(np.arange(0, len(batch), -(-len(batch) // GLIMPSED_ROWS)))


def whole_shard(rows: AssetReader, columns: Sequence[str], shard: str) -> pa.Table:
    """For a few narrow columns."""
    chunk = [CHUNK] if POSITION in columns and CHUNK in rows.schema.names else []
    names = list(dict.fromkeys([*columns, *chunk]))
    return pa.concat_tables([rows.schema.empty_table().select(names), *rows.batches(names, [shard])])


def is_numeric(schema: pa.Schema, name: str) -> bool:
    if name not in schema.names:
        return False
    kind = schema.field(name).type
    return is_number(kind.value_type if is_list(kind) else kind)
