"""Turns the values that a transform gives into a column of the declared type, without changing any."""

from contextlib import suppress

import pyarrow as pa

from transforms.columns import Values, is_number, is_text


def as_array(values: Values, data_type: pa.DataType, name: str) -> pa.Array | pa.ChunkedArray:
    """Arrow alone would cut 0.7 to 0, and take any number for true or for its digits."""
    try:
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else _from_python(values, data_type)
        if array.type == data_type:
            return array
        if array.null_count == len(array):
            return pa.nulls(len(array), data_type)
        if _means_the_same(array.type, data_type):
            return array.cast(data_type)
        problem = f"was given {array.type}"
    except (pa.ArrowException, OverflowError, TypeError) as error:
        problem = f"a value does not fit: {error}"
    raise TypeError(f"'{name}' must hold {data_type}, but {problem}")


def _from_python(values: Values, data_type: pa.DataType) -> pa.Array:
    if not is_text(data_type) or not isinstance(values, list):
        # Some values have no type of their own, such as a map's pairs or an integer past 2**63.
        with suppress(pa.ArrowException, OverflowError):
            if _means_the_same((found := pa.array(values)).type, data_type) or not found.type.num_fields:
                return found
    return pa.array(values, data_type)


def _means_the_same(given: pa.DataType, wanted: pa.DataType) -> bool:
    given, wanted = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (given, wanted))
    if pa.types.is_null(given):
        return True
    if pa.types.is_struct(given) and pa.types.is_struct(wanted):
        return all(f.name in wanted.names and _means_the_same(f.type, wanted[f.name].type) for f in given)
    if given.num_fields == wanted.num_fields == 1 and not any(map(pa.types.is_struct, (given, wanted))):
        return _means_the_same(given.field(0).type, wanted.field(0).type)
    return _family(given) == _family(wanted) or (_family(given), _family(wanted)) in _LOSSLESS


_LOSSLESS = {("bool", "number"), ("text", "bytes")}


def _family(data_type: pa.DataType) -> str:
    if is_number(data_type):
        return "number"
    spelt = str(data_type)
    return (
        "text"
        if "string" in spelt
        else "bytes"
        if "binary" in spelt
        else spelt.partition("[")[0].rstrip("2346")
    )
