"""Recognises the groups of documents that an earlier run has decided.

A group's stamp follows from which documents it holds and from all that their shards' keys were made of.
Each shard stores the stamps of its documents together with the decisions about them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from resources.store import decisions_path, stamps_path
from resources.tables import read_table
from resources.tasks.job import Job
from resources.tasks.spreads import Chunk, StoredBucket, to_batches
from transforms.corpus import DOC, Bucket
from transforms.frames import pl

STAMP, SETTLED = "stamp", "settled"
STAMPS = pa.schema([(DOC, pa.int64()), (STAMP, pa.uint64())])
_OWN, _EARLIER = "own_stamp", "earlier_stamp"


@dataclass(frozen=True)
class ShardState:
    seed: int
    """Changes with the shard's documents, their numbers, and the step's code and options."""
    is_decided: bool
    """Whether its earlier decisions and stamps are intact."""


def recall_shard(job: Job, task: tuple[str, str, ShardState, StoredBucket]) -> Chunk | None:
    """Adds each document's share of its group's stamp, and the stamp that it had."""
    name, shard, state, bucket = task
    if bucket.is_empty():
        return None
    rows = bucket.collect()
    docs = bucket.scratch.ranking.numbered(rows[DOC].to_numpy())
    own = np.fromiter((xxhash.xxh3_64_intdigest(doc.tobytes(), state.seed) for doc in docs), np.uint64)
    path = stamps_path(job.step.name, shard)
    stored = read_table(job.store.folder, path) if state.is_decided else STAMPS.empty_table()
    earlier = pl.DataFrame({DOC: docs}).join(pl.DataFrame(stored), DOC, "left", maintain_order="left")
    recalled = rows.with_columns(pl.Series(_OWN, own), earlier[STAMP].alias(_EARLIER))
    return bucket.scratch.write(name, to_batches([recalled]))


def stamp_groups(by: str, bucket: Bucket) -> pl.DataFrame:
    rows = bucket.collect().with_columns(pl.col(_OWN).bitwise_xor().over(by).alias(STAMP))
    is_settled = pl.col(STAMP).eq_missing(pl.col(_EARLIER)).all().over(by)
    return rows.with_columns(is_settled.alias(SETTLED)).drop(_OWN, _EARLIER)


def unsettled(bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().filter(~pl.col(SETTLED)).drop(STAMP, SETTLED)


def stamps_and_standing_decisions(
    job: Job, shard: str, bucket: StoredBucket
) -> tuple[pa.Table, list[pa.Table]]:
    """A shard's new stamps, and its earlier decisions about the documents of settled groups."""
    if bucket.is_empty():
        return STAMPS.empty_table(), []
    rows = bucket.collect()
    rows = rows.with_columns(pl.Series(DOC, bucket.scratch.ranking.numbered(rows[DOC].to_numpy())))
    stamps, settled = rows.select(DOC, STAMP).sort(DOC).to_arrow(), rows.filter(SETTLED)[DOC].to_numpy()
    if not len(settled):
        return stamps, []
    earlier = read_table(job.store.folder, decisions_path(job.step.name, shard))
    return stamps, [earlier.filter(np.isin(earlier[DOC].to_numpy(), settled))]
