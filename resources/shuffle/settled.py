"""Recognises the groups of documents that an earlier run has decided, and keeps their decisions.

A group's digest follows from which documents it holds and from all that their shards' keys were made of.
It is stored as the tie of each of them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from resources.shuffle.partitioner import ShuffleFile, StoredBucket, to_batches
from resources.shuffle.updates import TIE, TIES, Search, load_set
from resources.store.layout import decisions_path, ties_path
from resources.store.tables import read_table
from resources.tasks.setup import StepSetup
from transforms.corpus import DOC, Bucket
from transforms.frames import pl

SETTLED = "settled"
_OWN, _EARLIER = "own_digest", "earlier_digest"


@dataclass(frozen=True)
class ShardState:
    seed: int
    """Changes with the shard's documents, their numbers, and the step's code and options."""
    is_decided: bool
    """Whether its earlier decisions and ties are intact."""


def recall_shard(setup: StepSetup, given: tuple[str, str, ShardState, StoredBucket]) -> ShuffleFile | None:
    """Adds each document's share of its group's digest, and the digest that it had."""
    name, shard, state, bucket = given
    rows = bucket.collect()
    docs = bucket.scratch.ranking.numbered(rows[DOC].to_numpy())
    own = np.fromiter((xxhash.xxh3_64_intdigest(d, state.seed) for d in docs.view("V8").tolist()), np.uint64)
    path = ties_path(setup.step.name, shard)
    stored = read_table(setup.store.folder, path) if state.is_decided else TIES.empty_table()
    earlier = pl.DataFrame({DOC: docs}).join(pl.DataFrame(stored), DOC, "left", maintain_order="left")
    recalled = rows.with_columns(pl.Series(_OWN, own), earlier[TIE].alias(_EARLIER))
    return bucket.scratch.write(name, to_batches([recalled]))


def digest_groups(by: str, bucket: Bucket) -> pl.DataFrame:
    rows = bucket.collect().with_columns(pl.col(_OWN).bitwise_xor().over(by).alias(TIE))
    is_settled = pl.col(TIE).eq_missing(pl.col(_EARLIER)).all().over(by)
    return rows.with_columns(is_settled.alias(SETTLED)).drop(_OWN, _EARLIER)


def unsettled(bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().filter(~pl.col(SETTLED)).drop(TIE, SETTLED)


@dataclass(frozen=True)
class Carryover:
    """What one shard takes from the rounds, beside new decisions."""

    digested: StoredBucket
    keys: ShuffleFile
    search: Search | None
    """If the step asked for the affected documents."""
    by_key: bool
    affected_ties: ShuffleFile | None
    """If only the documents with these ties were in the rounds."""

    def ties_and_standing_decisions(self, step: str, shard: str) -> tuple[pa.Table, list[pa.Table]]:
        ties, standing = [TIES.empty_table()], [np.empty(0, np.int64)]
        if not self.digested.is_empty():
            rows = self.digested.collect()
            docs = self.digested.scratch.ranking.numbered(rows[DOC].to_numpy())
            ties.append(pa.table([docs, rows[TIE].to_numpy()], TIES))
            standing.append(docs[rows[SETTLED].to_numpy()])
        if self.search and self.affected_ties:
            old = self.search.ties(shard)
            affected = load_set(self.search.scratch.folder, self.affected_ties)
            ties.append(old.filter(~affected.has(old[TIE].to_numpy())))
            standing.append(ties[-1][DOC].to_numpy())
        if self.search:
            ties.append(self.search.own_ties(self.keys, by_key=self.by_key))
        every = pa.concat_tables(ties)
        firsts = every.take(np.unique(every[DOC].to_numpy(), return_index=True)[1])
        if not len(docs := np.concatenate(standing)):
            return firsts, []
        earlier = read_table(self.digested.scratch.folder, decisions_path(step, shard))
        return firsts, [earlier.filter(np.isin(earlier[DOC].to_numpy(), docs))]
