"""Turns a verdict on a batch into the rows that stay and the ledger rows of those that go."""

import pyarrow as pa
import pyarrow.compute as pc

from transforms.base import Verdict, as_array
from transforms.columns import POSITION, SOURCE, is_text

LEDGER = pa.schema(
    [
        (SOURCE, pa.string()),
        (POSITION, pa.int64()),
        ("title", pa.string()),
        ("bytes", pa.int64()),
        ("step", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("measure", pa.string()),
        ("value", pa.float64()),
        ("kept_source", pa.string()),
        ("kept_position", pa.int64()),
    ]
)


def carry_out(
    verdict: Verdict, batch: pa.Table, schema: pa.Schema, step: str, text_column: str
) -> tuple[pa.Table, pa.Table]:
    """The kept rows in `schema`, and the ledger. Every row of the batch is in exactly one of them."""
    _check_columns(verdict, batch, schema)
    values = {**dict(zip(batch.schema.names, batch.columns, strict=True)), **verdict.columns}
    rows = pa.table([as_array(values[column.name], column.type) for column in schema], schema=schema)
    if verdict.remove is None:
        return rows, LEDGER.empty_table()
    remove = as_array(verdict.remove, pa.bool_()).fill_null(False)
    if len(remove) != len(batch):
        raise ValueError(f"the verdict covers {len(remove)} rows, but the batch has {len(batch)}")
    if not pc.any(remove).as_py():
        return rows, LEDGER.empty_table()
    return rows.filter(pc.invert(remove)), _ledger(verdict, batch, step, text_column).filter(remove)


def _check_columns(verdict: Verdict, batch: pa.Table, schema: pa.Schema) -> None:
    for name, values in verdict.columns.items():
        if name in (SOURCE, POSITION):
            raise ValueError(f"the column '{name}' identifies documents and cannot be changed")
        if name not in schema.names:
            raise ValueError(f"the column '{name}' is not declared in adds()")
        if len(values) != len(batch):
            raise ValueError(f"the column '{name}' has {len(values)} values for {len(batch)} rows")
    for name in schema.names:
        if name not in verdict.columns and name not in batch.schema.names:
            raise ValueError(f"the column '{name}' is declared in adds() but was given no values")


def _ledger(verdict: Verdict, batch: pa.Table, step: str, text_column: str) -> pa.Table:
    texts = {column.name for column in batch.schema if is_text(column.type)}
    fields = vars(verdict) | {
        SOURCE: batch[SOURCE],
        POSITION: batch[POSITION],
        "title": batch["title"] if "title" in texts else None,
        "bytes": pc.binary_length(batch[text_column]) if text_column in texts else None,
        "step": step,
    }

    def column(field: pa.Field) -> pa.Array:
        values = fields[field.name]
        if values is None or isinstance(values, str):
            return pa.repeat(pa.scalar(values, field.type), len(batch))
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values)
        # A measured integer past 2**53 may be rounded.
        return values.cast(field.type, safe=False)

    return pa.table([column(field) for field in LEDGER], schema=LEDGER)
