"""One schema for the tables of several steps."""

from collections.abc import Mapping

import pyarrow as pa

from transforms.columns import CHUNK, LINEAGE, is_list, is_text
from transforms.errors import UsageError
from transforms.splits import is_split

_TOKEN_FACTS = (b"tokenizer", b"vocab_size", b"eod_id")
_FAMILIES = (is_text, pa.types.is_integer, pa.types.is_decimal)


def united(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """All their columns, each in a type that holds every step's values. Raises UsageError for a clash."""
    if len(schemas) == 1:
        return next(iter(schemas.values()))
    columns: dict[str, tuple[str, pa.Field]] = {}
    for step, schema in schemas.items():
        for column in schema:
            first, so_far = columns.get(column.name, (step, column))
            columns[column.name] = (
                step if pa.types.is_null(so_far.type) else first,
                _both(first, so_far, step, column),
            )
    names = sorted(columns, key=lambda name: LINEAGE.index(name) if name in LINEAGE else -1)
    return pa.schema(columns[name][1].with_nullable(True) for name in names)


def _both(one_step: str, one: pa.Field, other_step: str, other: pa.Field) -> pa.Field:
    if is_split(one) != is_split(other):
        raise UsageError(
            f"the column '{one.name}' is that of `split` in only one of {one_step} and {other_step}. "
            "Split after the union."
        )
    facts = [{key: (field.metadata or {}).get(key) for key in _TOKEN_FACTS} for field in (one, other)]
    if facts[0] != facts[1]:
        names = [(each[b"tokenizer"] or b"an unknown tokenizer").decode() for each in facts]
        raise UsageError(
            f"the column '{one.name}' holds ids of {names[0]} in {one_step}, but of {names[1]} in "
            f"{other_step}. Tokenize after the union."
        )
    try:
        both = pa.unify_schemas([pa.schema([one]), pa.schema([other])], promote_options="permissive").field(0)
        if _holds(both.type, one.type) and _holds(both.type, other.type):
            return both
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        pass
    raise UsageError(
        f"the column '{one.name}' holds {one.type} in {one_step}, but {other.type} in {other_step}. "
        "Rename or drop one with `select`."
    )


def _holds(wide: pa.DataType, own: pa.DataType) -> bool:
    """Arrow would also turn text into bytes, round large integers into floats, and give uint64 a sign."""
    if pa.types.is_null(own):
        return True
    if pa.types.is_struct(own):
        return all(_holds(wide.field(each.name).type, each.type) for each in own)
    if pa.types.is_map(own):
        return _holds(wide.key_type, own.key_type) and _holds(wide.item_type, own.item_type)
    if is_list(own) or pa.types.is_fixed_size_list(own):
        return _holds(wide.value_type, own.value_type)
    return wide == own or (own != pa.uint64() and all(test(wide) == test(own) for test in _FAMILIES))


def conformed(batch: pa.Table, schema: pa.Schema, chunk: int | None = 0) -> pa.Table:
    """With null in the columns that it lacks. A whole document is its own chunk 0."""

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in batch.schema.names:
            return batch[field.name].cast(field.type)
        return pa.repeat(pa.scalar(chunk if field.name == CHUNK else None, field.type), len(batch))

    return pa.table([*map(column, schema)], schema=schema)
