"""Finds the documents that an update may bear on, so that only their keys are shuffled.

Beside its decisions, each shard stores a *tie* for every document: a number that it shares with all that it
was decided together with. Affected are the documents of the changed shards, those that share a key with one,
and whatever was tied to either. Finding them reads the stored keys, but moves none.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from resources.shuffle.partitioner import Scratch, ShuffleFile, read_chunk
from resources.storage import Folder
from resources.store.layout import ties_path
from resources.store.tables import read_table
from transforms.corpus import DOC

TIE = "tie"
TIES = pa.schema([(DOC, pa.int64()), (TIE, pa.uint64())])

Hashes = NDArray[np.uint64]


def hashed(values: pa.Array | pa.ChunkedArray) -> Hashes:
    """Stored, and so by no library's own hash, which may change."""
    if pa.types.is_integer(values.type):
        return np.asarray(values.fill_null(0)).astype(np.uint64, copy=False)
    each = values.cast(pa.large_binary()).fill_null(b"").to_pylist()
    return np.fromiter(map(xxhash.xxh3_64_intdigest, each), np.uint64)


class HashSet:
    """A table of bits turns most values away, and spares them the search."""

    def __init__(self, ordered: Hashes) -> None:
        self._ordered, self._bits = ordered, np.zeros(2 << len(ordered).bit_length(), np.uint8)
        np.bitwise_or.at(self._bits, *self._places(ordered))

    def _places(self, values: Hashes) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        return values.view(np.int64) >> 3 & len(self._bits) - 1, 1 << (values.astype(np.uint8) & 7)

    def has(self, values: Hashes) -> NDArray[np.bool_]:
        byte, bit = self._places(values)
        found: NDArray[np.bool_] = self._bits[byte] & bit != 0
        found[found] = self._ordered[np.searchsorted(self._ordered[:-1], values[found])] == values[found]
        return found


@lru_cache(maxsize=1)
def load_set(folder: Folder, file: ShuffleFile) -> HashSet:
    (batch,) = read_chunk(folder, file)
    return HashSet(np.asarray(batch[TIE]))


@dataclass(frozen=True)
class Search:
    """Its methods are tasks. Each is given the name of the file to write, and some shards' keys."""

    scratch: Scratch
    step: str
    by: str

    def gather(self, given: tuple[str, str, Sequence[ShuffleFile]]) -> ShuffleFile | None:
        """The hashes of a column, in order and once each."""
        name, column, chunks = given
        batches = (batch for chunk in chunks for batch in read_chunk(self.scratch.folder, chunk, [column]))
        return self._write(name, (hashed(batch[column]) for batch in batches))

    def earlier_ties(self, given: tuple[str, Sequence[str]]) -> ShuffleFile | None:
        return self._write(given[0], (self.ties(shard)[TIE].to_numpy() for shard in given[1]))

    def ties_met(self, new: ShuffleFile, given: tuple[str, dict[str, ShuffleFile]]) -> ShuffleFile | None:
        """Those of the documents that have one of the `new` keys."""
        wanted = load_set(self.scratch.folder, new)

        def met(shard: str, keys: ShuffleFile) -> Iterator[Hashes]:
            batches = read_chunk(self.scratch.folder, keys, [DOC, self.by])
            docs = np.concatenate([b[DOC].to_numpy()[wanted.has(hashed(b[self.by]))] for b in batches])
            if len(docs):
                ties = self.ties(shard)
                yield ties[TIE].to_numpy()[np.isin(ties[DOC].to_numpy(), docs)]

        return self._write(given[0], (ties for each in given[1].items() for ties in met(*each)))

    def keys_tied(
        self, ties: ShuffleFile, given: tuple[str, dict[str, ShuffleFile]]
    ) -> tuple[ShuffleFile | None, list[str]]:
        """The keys of the documents that have one of the `ties`, and the shards that hold any."""
        wanted, shards = load_set(self.scratch.folder, ties), []

        def tied(shard: str, keys: ShuffleFile) -> Iterator[pa.RecordBatch]:
            stored = self.ties(shard)
            if len(docs := stored[DOC].to_numpy()[wanted.has(stored[TIE].to_numpy())]):
                shards.append(shard)
                for batch in read_chunk(self.scratch.folder, keys):
                    yield batch.filter(np.isin(batch[DOC].to_numpy(), docs))

        file = self.scratch.write(given[0], (batch for each in given[1].items() for batch in tied(*each)))
        return file and replace(file, numbered=True), shards

    def ties(self, shard: str) -> pa.Table:
        return read_table(self.scratch.folder, ties_path(self.step, shard))

    def own_ties(self, keys: ShuffleFile, *, by_key: bool) -> pa.Table:
        """For each document that has keys: the hash of its one key, or else a tie to itself alone."""
        names, ties = [DOC, self.by] if by_key else [DOC], [TIES.empty_table()]
        for batch in read_chunk(self.scratch.folder, keys, names) if keys.rows else ():
            docs = batch[DOC] if by_key else batch[DOC].unique()
            ties.append(pa.table([docs, hashed(batch[self.by] if by_key else docs)], TIES))
        every = pa.concat_tables(ties)
        if by_key and len(every[DOC].unique()) < len(every):
            raise ValueError("affected() needs one key row for each document, or a settle() after it")
        return every

    def _write(self, name: str, parts: Iterable[Hashes]) -> ShuffleFile | None:
        values = np.concatenate([np.empty(0, np.uint64), *parts])
        values.sort()
        is_first = np.ones(len(values), bool)
        is_first[1:] = values[1:] != values[:-1]
        return self.scratch.write(name, [pa.record_batch({TIE: values[is_first]})])
