"""The column that `split` adds. A mark tells it from a user's column of the same name."""

import pyarrow as pa

from transforms.errors import UsageError

SPLIT = "split"
SPLITS = TRAIN, VALIDATION, TEST = "train", "validation", "test"
MARK = {b"dpk": b"split"}


def split_column(schema: pa.Schema) -> str | None:
    return SPLIT if SPLIT in schema.names and is_split(schema.field(SPLIT)) else None


def is_split(column: pa.Field) -> bool:
    return MARK.items() <= (column.metadata or {}).items()


def splits_of(batch: pa.Table) -> pa.Array | pa.ChunkedArray:
    """A row that no `split` has seen is trained on."""
    name = split_column(batch.schema)
    return batch[name].fill_null(TRAIN) if name else pa.repeat(TRAIN, len(batch))


def refuse_splits(schema: pa.Schema, advice: str) -> None:
    if split_column(schema):
        raise UsageError(f"it would put held-out documents among those to train on. {advice}")
