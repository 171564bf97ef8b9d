import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context
from transforms.export import Export, Files
from transforms.tokens._stream import TokenStream

# Magic, format version, type code, number of sequences, number of document boundaries.
_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
# Megatron's own bound, so that these files can be merged with those of its preprocessing.
_NARROW_BELOW = 65_500


class Megatron(TokenStream, Export):
    """Writes tokens as the `.bin` and `.idx` files that Megatron trains on.

    Each shard that has documents gives one pair. Its n-th sequence is the shard's n-th document, followed
    by the end-of-document token. Ids are uint16 for a vocabulary under 65,500, else int32.
    `data_path.txt` lists the pairs' prefixes for `--data-path`, one on each line.
    """

    def write(self, shard: str, batches: Iterator[pa.Table], files: Files, context: Context) -> None:
        stretches = self.stretches(batches, context)
        first = next(stretches, None)
        if first is None:
            return  # Megatron cannot map an empty file.
        dtype = np.dtype("<u2" if first.vocab_size < _NARROW_BELOW else "<i4")
        bin_path, lengths = files.create(f"{shard}.bin"), []
        with bin_path.open("wb") as file:
            for stretch in chain([first], stretches):
                file.write(stretch.ids.astype(dtype).data)
                lengths.append(stretch.lengths)
        sequences = sum(map(len, lengths))
        _write_index(files.create(f"{shard}.idx"), np.concatenate(lengths), dtype)
        context.count("tokens_out", bin_path.stat().st_size // dtype.itemsize - sequences)

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        prefixes = sorted(file.removesuffix(".idx") for file in files if file.endswith(".idx"))
        return {"data_path.txt": "".join(f"{prefix}\n" for prefix in prefixes)}


def _write_index(path: Path, lengths: NDArray[np.int64], dtype: np.dtype[np.integer]) -> None:
    count = len(lengths)
    byte_offsets = (lengths.cumsum() - lengths) * dtype.itemsize
    with path.open("wb") as file:
        file.write(_HEADER.pack(b"MMIDIDX\0\0", 1, _TYPE_CODES[dtype.name], count, count + 1))
        file.write(lengths.astype("<i4").data)
        file.write(byte_offsets.astype("<i8").data)
        file.write(np.arange(count + 1, dtype="<i8").data)
