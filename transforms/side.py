"""Side inputs: files that a step consults, such as benchmarks or block lists."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator

from transforms.base import LocalPath, Transform
from transforms.columns import Values


def _as_list(value: Any) -> Any:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [fspath(item) if isinstance(item, PathLike) else item for item in values]


_ONE_OR_MANY = BeforeValidator(_as_list)
SideInput = Annotated[list[LocalPath], _ONE_OR_MANY]
"""An option that names files or folders, local or on S3, for the transform's `prepare`."""


def side_inputs(transform: Transform) -> dict[str, list[str]]:
    """Its options of that type, and the locations that each names."""
    fields = type(transform).model_fields
    return {
        name: _as_list(getattr(transform, name)) for name in fields if _ONE_OR_MANY in fields[name].metadata
    }


def packed(prepared: Mapping[str, Values]) -> pa.Buffer:
    """An Arrow file of one row, in which each column is a list, so that their lengths may differ."""
    arrays = {name: _as_array(values) for name, values in prepared.items()}
    table = pa.table({name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _as_array(values: Values) -> pa.Array:
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def attach(transform: Transform, file: pa.Buffer) -> None:
    """Give a transform what `packed` made, without copying it."""
    table = pa.ipc.open_file(file).read_all()
    vars(transform)["prepared"] = {name: table[name].chunk(0).values for name in table.schema.names}
