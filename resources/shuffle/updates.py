"""Finds the documents that an update may bear on, so that only their keys are shuffled.

Beside its decisions, each shard stores a *tie* for every document: a number that it shares with all that it
was decided together with. Affected are the documents of the changed shards, those that share a key with one,
and whatever was tied to either. Finding them reads the stored keys, but moves none.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from resources.shuffle.partitioner import Scratch, ShuffleFile, read_chunk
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


def among(values: Hashes, ordered: Hashes) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(values), bool)
    return np.asarray(ordered[np.searchsorted(ordered[:-1], values)] == values)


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
        wanted = self.load(new)

        def met(shard: str, keys: ShuffleFile) -> Iterator[Hashes]:
            batches = read_chunk(self.scratch.folder, keys, [DOC, self.by])
            docs = np.concatenate([b[DOC].to_numpy()[among(hashed(b[self.by]), wanted)] for b in batches])
            if len(docs):
                ties = self.ties(shard)
                yield ties[TIE].to_numpy()[np.isin(ties[DOC].to_numpy(), docs)]

        return self._write(given[0], (ties for each in given[1].items() for ties in met(*each)))

    def keys_tied(
        self, ties: ShuffleFile, given: tuple[str, dict[str, ShuffleFile]]
    ) -> tuple[ShuffleFile | None, list[str]]:
        """The keys of the documents that have one of the `ties`, and the shards that hold any."""
        wanted, shards = self.load(ties), []

        def tied(shard: str, keys: ShuffleFile) -> Iterator[pa.RecordBatch]:
            stored = self.ties(shard)
            if len(docs := stored[DOC].to_numpy()[among(stored[TIE].to_numpy(), wanted)]):
                shards.append(shard)
                for batch in read_chunk(self.scratch.folder, keys):
                    yield batch.filter(np.isin(batch[DOC].to_numpy(), docs))

        file = self.scratch.write(given[0], (batch for each in given[1].items() for batch in tied(*each)))
        return file and replace(file, numbered=True), shards

    def ties(self, shard: str) -> pa.Table:
        return read_table(self.scratch.folder, ties_path(self.step, shard))

    def own_ties(self, keys: ShuffleFile, *, by_key: bool) -> pa.Table:
        """For each document that has keys: the hash of its one key, or else a tie to itself alone."""
        names = [DOC, self.by] if by_key else [DOC]
        if not keys.rows:
            return TIES.empty_table()
        rows = pa.Table.from_batches(read_chunk(self.scratch.folder, keys, names))
        docs, first = np.unique(rows[DOC].to_numpy(), return_index=True)
        if by_key and len(docs) < len(rows):
            raise ValueError("affected() needs one key row for each document, or a settle() after it")
        return pa.table([docs, hashed(rows[names[-1]].take(first))], TIES)

    def load(self, file: ShuffleFile | None) -> Hashes:
        if file is None:
            return np.empty(0, np.uint64)
        (batch,) = read_chunk(self.scratch.folder, file)
        return np.asarray(batch[TIE])

    def _write(self, name: str, parts: Iterable[Hashes]) -> ShuffleFile | None:
        values = np.sort(np.concatenate([np.empty(0, np.uint64), *parts]))
        is_first = np.ones(len(values), bool)
        is_first[1:] = values[1:] != values[:-1]
        return self.scratch.write(name, [pa.record_batch({TIE: values[is_first]})])
