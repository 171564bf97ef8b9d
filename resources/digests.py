"""Digests that tell whether something changed."""

import hashlib
import json
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from transforms.columns import is_list, is_text, text_buffers


def canonical_json(value: object) -> str:
    def plain(item: object) -> object:
        return sorted(item, key=str) if isinstance(item, set | frozenset) else str(item)

    return json.dumps(value, sort_keys=True, default=plain)


def digest(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(canonical_json(value).encode())


def schema_digest(schema: pa.Schema) -> str:
    return xxhash.xxh3_128_hexdigest(schema.serialize())


def checksum(file: BinaryIO) -> str:
    return str(hashlib.file_digest(cast(Any, file), cast(Any, xxhash.xxh3_128)).hexdigest())


class RowsDigest:
    """A digest of a table's values, the same however they are cut into batches."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema_digest(schema)
        self._streams: dict[str, xxhash.xxh3_128] = {}

    def update(self, table: pa.Table) -> None:
        for index, column in enumerate(table.columns):
            for chunk in column.chunks:
                self._add_array(str(index), chunk)

    def hexdigest(self) -> str:
        return digest([self._schema, {name: stream.hexdigest() for name, stream in self._streams.items()}])

    def _add(self, stream: str, data: Any) -> None:
        self._streams.setdefault(stream, xxhash.xxh3_128()).update(data)

    def _add_array(self, name: str, array: pa.Array) -> None:
        if not len(array):
            return
        valid = (
            array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else np.ones(len(array), bool)
        )
        self._add(f"{name}?", valid)
        if array.null_count == len(array):
            return
        if array.null_count:
            array = array.drop_null()
        kind = array.type
        if is_text(kind):
            data, offsets = text_buffers(array)
            self._add(f"{name}#", np.diff(offsets))
            self._add(name, data[offsets[0] : offsets[-1]])
        elif is_list(kind):
            self._add(f"{name}#", pc.list_value_length(array).to_numpy())
            self._add_array(f"{name}[]", array.flatten())
        elif pa.types.is_struct(kind):
            for index, child in enumerate(array.flatten()):
                self._add_array(f"{name}.{index}", child)
        elif pa.types.is_boolean(kind):
            self._add(name, array.to_numpy(zero_copy_only=False))
        elif pa.types.is_primitive(kind):
            self._add(
                name, array.buffers()[1].slice(array.offset * kind.byte_width, len(array) * kind.byte_width)
            )
        else:
            # These bytes vary with batching, which at worst redoes a later step for nothing.
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, pa.schema([("", kind)])) as writer:
                writer.write(pa.record_batch([array], names=[""]))
            self._add(name, sink.getvalue())
