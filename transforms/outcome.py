"""Turns a verdict on a batch into the rows that stay and the ledger rows of those that go."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.base import Context, Verdict
from transforms.casts import as_array
from transforms.columns import CHUNK, LINEAGE, MOST_CHUNKS, PARENT_CHUNK, POSITION, SOURCE, is_text
from transforms.errors import UsageError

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
        (CHUNK, pa.int64()),
        ("kept_chunk", pa.int64()),
    ]
)


def carry_out(
    verdict: Verdict, batch: pa.Table, schema: pa.Schema, step: str, text_column: str
) -> tuple[pa.Table, pa.Table]:
    """The kept rows in `schema`, and the ledger. Every row of the batch is in exactly one of them."""
    _check_columns(verdict, batch, schema)
    values = {**dict(zip(batch.schema.names, batch.columns, strict=True)), **verdict.columns}
    rows = pa.table([as_array(values[c.name], c.type, c.name) for c in schema], schema=schema)
    if verdict.remove is None:
        return rows, LEDGER.empty_table()
    remove = as_array(verdict.remove, pa.bool_(), "remove").fill_null(False)
    if len(remove) != len(batch):
        raise ValueError(f"the verdict covers {len(remove)} rows, but the batch has {len(batch)}")
    if not pc.any(remove).as_py():
        return rows, LEDGER.empty_table()
    return rows.filter(pc.invert(remove)), _ledger(verdict, batch, step, text_column).filter(remove)


class Chunker:
    """Carries out the verdicts of a step that `splits`, on one shard's batches in their order."""

    def __init__(self, schema: pa.Schema, step: str, text_column: str) -> None:
        self._schema, self._step, self._text_column = schema, step, text_column
        self._last: tuple[str, int, int] | None = None
        """The identity of the last row so far. Its document may go on in the next batch."""

    def carry_out(self, verdict: Verdict, batch: pa.Table) -> tuple[pa.Table, pa.Table]:
        assert verdict.rows is not None
        counts = np.asarray(as_array(verdict.rows, pa.int64(), "rows").fill_null(0))
        if len(counts) != len(batch):
            raise ValueError(f"the verdict covers {len(counts)} rows, but the batch has {len(batch)}")
        ledger = _ledger(verdict, batch, self._step, self._text_column).filter(counts == 0)
        # A long text is not repeated for each of its chunks, only to be replaced.
        rows = batch.drop_columns([name for name in verdict.columns if name in batch.schema.names])
        parents = np.repeat(np.arange(len(batch)), counts)
        rows = rows.take(parents)
        if CHUNK in rows.schema.names:
            rows = rows.select([name for name in rows.schema.names if name != PARENT_CHUNK])
            rows = rows.rename_columns({CHUNK: PARENT_CHUNK})
        rows = rows.append_column(CHUNK, pa.array(self._numbers(rows)))
        columns = {**self._renewed(verdict, batch, parents), **verdict.columns}
        return carry_out(Verdict(columns=columns), rows, self._schema, "", "")[0], ledger

    def _renewed(self, verdict: Verdict, batch: pa.Table, parents: NDArray[np.int64]) -> dict[str, pa.Array]:
        """Each chunk's `hash` and `size`, where these described its document's text."""
        name = self._text_column
        if name not in verdict.columns or "hash" not in batch.schema.names or not is_text(batch["hash"].type):
            return {}
        texts = as_array(verdict.columns[name], batch[name].type, name)
        is_ours = pc.equal(batch["hash"], _sha256(batch[name])).fill_null(False)
        renewed = {"hash": pc.if_else(is_ours.take(parents), _sha256(texts), batch["hash"].take(parents))}
        if "size" in batch.schema.names and pa.types.is_integer(batch["size"].type):
            is_length = pc.and_(is_ours, pc.equal(batch["size"], pc.utf8_length(batch[name])))
            sizes = pc.utf8_length(texts), batch["size"].take(parents)
            renewed["size"] = pc.if_else(is_length.fill_null(False).take(parents), *sizes)
        return renewed

    def _numbers(self, rows: pa.Table) -> NDArray[np.int64]:
        if not len(rows):
            return np.empty(0, np.int64)
        sources, positions, places = rows[SOURCE], rows[POSITION].to_numpy(), np.arange(len(rows))
        goes_on = pc.equal(sources[1:], sources[:-1]).to_numpy() & (positions[1:] == positions[:-1])
        firsts = np.maximum.accumulate(np.where(np.append(False, goes_on), 0, places))
        numbers: NDArray[np.int64] = places - firsts
        if self._last and self._last[:2] == (sources[0].as_py(), positions[0]):
            numbers[firsts == 0] += self._last[2] + 1
        if numbers.max() >= MOST_CHUNKS:
            at = int(numbers.argmax())
            raise UsageError(
                f"{sources[at]}:{positions[at] + 1} gives more than {MOST_CHUNKS:,} chunks. "
                "Make them larger, or filter out so long a document first"
            )
        self._last = sources[-1].as_py(), positions[-1], numbers[-1]
        return numbers


def follow_text(verdict: Verdict, batch: pa.Table, name: str, context: Context) -> Verdict:
    """Counts the rows whose text changes, and renews their `hash` and `size` where these describe it."""
    if name not in verdict.columns or name not in batch.schema.names or not is_text(batch[name].type):
        return verdict
    before, after = batch[name], as_array(verdict.columns[name], batch[name].type, name)
    if len(after) != len(batch):
        return verdict  # `carry_out` says so.
    differs = pc.coalesce(pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null()))
    changed = np.flatnonzero(differs.to_numpy())
    context.count("changed", len(changed))
    if not len(changed) or "hash" not in batch.schema.names or not is_text(batch["hash"].type):
        return verdict
    # Users have columns of these names too. Only a true digest of the old text marks ours.
    is_ours = np.zeros(len(batch), bool)
    is_ours[changed] = pc.equal(batch["hash"].take(changed), _sha256(before.take(changed))).fill_null(False)
    texts, mask = after.filter(is_ours), pa.array(is_ours)
    renewed = {"hash": pc.replace_with_mask(batch["hash"], mask, _sha256(texts).cast(batch["hash"].type))}
    if "size" in batch.schema.names and pa.types.is_integer(batch["size"].type):
        is_length = pc.and_(mask, pc.equal(batch["size"], pc.utf8_length(before))).fill_null(False)
        renewed["size"] = pc.if_else(is_length, pc.utf8_length(after), batch["size"])
    return replace(verdict, columns={**renewed, **verdict.columns})


def _sha256(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    contents = texts.cast(pa.large_binary()).to_pylist()
    return pa.array([None if text is None else sha256(text).hexdigest() for text in contents], pa.string())


def _check_columns(verdict: Verdict, batch: pa.Table, schema: pa.Schema) -> None:
    for name, values in verdict.columns.items():
        if name in LINEAGE:
            raise ValueError(f"the column '{name}' identifies documents and cannot be changed")
        if schema.get_field_index(name) < 0:
            raise ValueError(f"the column '{name}' is not declared in adds()")
        if len(values) != len(batch):
            raise ValueError(f"the column '{name}' has {len(values)} values for {len(batch)} rows")
    given = {*verdict.columns, *batch.schema.names}
    for name in schema.names:
        if name not in given:
            raise ValueError(f"the column '{name}' is declared in adds() but was given no values")


def _ledger(verdict: Verdict, batch: pa.Table, step: str, text_column: str) -> pa.Table:
    texts = {column.name for column in batch.schema if is_text(column.type)}
    fields = vars(verdict) | {
        SOURCE: batch[SOURCE],
        POSITION: batch[POSITION],
        CHUNK: batch[CHUNK] if CHUNK in batch.schema.names else None,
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
