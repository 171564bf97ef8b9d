import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context
from transforms.errors import UsageError
from transforms.export import BundledExport, Files
from transforms.tokens._pairs import Pairing
from transforms.tokens._stream import Stretch, TokenStream

# Magic, format version, type code, number of sequences, number of document boundaries.
_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
# Megatron's own bound, so that these files can be merged with those of its preprocessing.
_NARROW_BELOW = 65_500
# A shard's outline is a digest of its ids, followed by its documents' lengths.
_DIGEST_BYTES = 16


class Megatron(TokenStream, BundledExport):
    """Writes tokens as the `.bin` and `.idx` files that Megatron trains on.

    Each document is one sequence, which ends in the end-of-document token. Ids are uint16 for a vocabulary
    under 65,500, else int32. Megatron applies `--split` to each pair, so shards are joined until every share
    holds a sample. A pair is named after its content, so Megatron never finds an old index of it.
    `data_path.txt` lists the pairs' prefixes for `--data-path`, one on each line.
    """

    suffixes: ClassVar = (".bin", ".idx")

    sequence_length: int = Field(8192, ge=1)
    """The longest `--seq-length` that each pair must serve."""
    smallest_share: float = Field(0.001, ge=1e-6, le=0.1)
    """The smallest share of `--split` that each pair must serve. That of `949,50,1` is 0.001."""

    def outline(self, batches: Iterator[pa.Table], context: Context) -> bytes:
        digest, lengths = xxhash.xxh3_128(), []
        for stretch in self.stretches(batches, context):
            digest.update(_narrowed(stretch).data)
            lengths.append(stretch.lengths.astype("<i4").tobytes())
            context.count("tokens_out", stretch.lengths.sum() - stretch.added)
        return b"".join([digest.digest(), *lengths])

    def bundles(self, outlines: Mapping[str, bytes]) -> Mapping[str, Sequence[str]]:
        lengths = {
            shard: np.frombuffer(outline, "<i4", offset=_DIGEST_BYTES) for shard, outline in outlines.items()
        }
        named = {}
        for shards in Pairing(lengths, self.sequence_length, self.smallest_share).pairs():
            digest = xxhash.xxh3_64_hexdigest(b"".join(outlines[shard] for shard in shards))
            others = f"_and_{len(shards) - 1}_more" if len(shards) > 1 else ""
            named[f"{shards[0]}{others}.{digest}"] = shards
        return named

    def write(self, shard: str, batches: Iterator[pa.Table], files: Files, context: Context) -> None:
        lengths = []
        with files.create(f"{shard}.bin").open("wb") as file:
            for stretch in self.stretches(batches, context):
                ids = _narrowed(stretch)
                file.write(ids.data)
                lengths.append(stretch.lengths)
        _write_index(files.create(f"{shard}.idx"), np.concatenate(lengths), ids.dtype)

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        prefixes = sorted(file.removesuffix(".idx") for file in files if file.endswith(".idx"))
        if broken := next((prefix for prefix in prefixes if prefix.splitlines() != [prefix]), None):
            raise UsageError(
                f"data_path.txt cannot list {broken!r}. Choose an output path with no line break."
            )
        return {"data_path.txt": "".join(f"{prefix}\n" for prefix in prefixes)}


def _narrowed(stretch: Stretch) -> NDArray[np.integer]:
    return stretch.ids.astype("<u2" if stretch.vocab_size < _NARROW_BELOW else "<i4", copy=False)


def _write_index(path: Path, lengths: NDArray[np.int64], dtype: np.dtype[np.integer]) -> None:
    count = len(lengths)
    byte_offsets = (lengths.cumsum() - lengths) * dtype.itemsize
    with path.open("wb") as file:
        file.write(_HEADER.pack(b"MMIDIDX\0\0", 1, _TYPE_CODES[dtype.name], count, count + 1))
        file.write(lengths.astype("<i4").data)
        file.write(byte_offsets.astype("<i8").data)
        file.write(np.arange(count + 1, dtype="<i8").data)
