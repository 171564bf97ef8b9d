"""The layout of Megatron's `.bin` and `.idx` files."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from transforms.errors import UsageError

# Magic, format version, type code, number of sequences, number of document boundaries.
_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
# Megatron's own bound, so that these files can be merged with those of its preprocessing.
_NARROW_BELOW = 65_500


def id_type(vocab_size: int) -> np.dtype[np.integer]:
    return np.dtype("<u2") if vocab_size < _NARROW_BELOW else np.dtype("<i4")


def write_index(path: Path, lengths: NDArray[np.int64], dtype: np.dtype[np.integer]) -> None:
    count = len(lengths)
    byte_offsets = (lengths.cumsum() - lengths) * dtype.itemsize
    with path.open("wb") as file:
        file.write(_HEADER.pack(b"MMIDIDX\0\0", 1, _TYPE_CODES[dtype.name], count, count + 1))
        file.write(lengths.astype("<i4").data)
        file.write(byte_offsets.astype("<i8").data)
        file.write(np.arange(count + 1, dtype="<i8").data)


def data_path(files: Iterable[str]) -> str:
    """The prefixes of the pairs among these files, one on each line."""
    prefixes = sorted(file.removesuffix(".idx") for file in files if file.endswith(".idx"))
    if broken := next((prefix for prefix in prefixes if prefix.splitlines() != [prefix]), None):
        raise UsageError(f"data_path.txt cannot list {broken!r}. Choose an output path with no line break.")
    return "".join(f"{prefix}\n" for prefix in prefixes)
