"""The columns that identify a document, and small helpers for any column."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

SOURCE = "dpk_source"
POSITION = "dpk_position"
IDENTITY = pa.schema([(SOURCE, pa.string()), (POSITION, pa.int64())])
CHUNK = "dpk_chunk"
"""Below a step that splits or repeats documents, a third part of the identity. It counts from 0."""
PARENT_CHUNK = "dpk_parent_chunk"
"""Below a second such step: the chunk that the row was made from."""
LINEAGE = (SOURCE, POSITION, CHUNK, PARENT_CHUNK)
"""The columns that only the engine writes."""
MOST_CHUNKS = 1 << 16

# A batch ends at whichever limit comes first, so memory does not depend on document size.
BATCH_BYTES = 8 << 20
BATCH_ROWS = 32_768

Values: TypeAlias = pa.Array | pa.ChunkedArray | NDArray[Any] | Sequence[Any]
"""One value for each row of a batch."""


def identity_of(schema: pa.Schema) -> list[str]:
    """The columns that tell a table's rows apart, and sort them in corpus order."""
    return [name for name in (SOURCE, POSITION, CHUNK) if name in schema.names]


def input_names(batch: pa.Table) -> pa.ChunkedArray:
    """Of each row, in a recipe whose inputs all have names."""
    return pc.list_element(pc.split_pattern(batch[SOURCE], "/", max_splits=1), 0)


def text_buffers(texts: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """UTF-8 bytes and offsets: text `i` is `data[offsets[i]:offsets[i + 1]]`, and a null is empty."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offset_buffer, data_buffer = texts.buffers()
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, texts.offset * 8)
    # Numba compiles a kernel again for each mix of writable and read-only arguments.
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


def is_text(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type))


def is_list(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_list(data_type) or pa.types.is_large_list(data_type))


def is_number(data_type: pa.DataType) -> bool:
    return any(test(data_type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def value_counts(values: pa.Array | pa.ChunkedArray) -> dict[Any, int]:
    return {row["values"]: row["counts"] for row in values.value_counts().to_pylist()}


def ratio(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[np.float64]:
    """0.0 where the whole is nothing."""
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole != 0))
