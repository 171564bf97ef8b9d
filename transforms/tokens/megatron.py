from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context
from transforms.export import BundledExport, Files
from transforms.splits import refuse_splits
from transforms.tokens._megatron_files import data_path, id_type, write_index
from transforms.tokens._pairs import Pairing
from transforms.tokens._stream import Stretch, TokenStream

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

    def check_columns(self, schema: pa.Schema) -> None:
        super().check_columns(schema)
        refuse_splits(schema, "`shuffle` writes Megatron's files for each split.")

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
        write_index(files.create(f"{shard}.idx"), np.concatenate(lengths), ids.dtype)

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        return {"data_path.txt": data_path(files)}


def _narrowed(stretch: Stretch) -> NDArray[np.integer]:
    return stretch.ids.astype(id_type(stretch.vocab_size), copy=False)
