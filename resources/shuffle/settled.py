"""Recognises the groups of documents that an earlier run has decided.

A group's digest follows from which documents it holds and from all that their shards' keys were made of.
Each shard stores the digests of its documents together with the decisions about them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from resources.shuffle.partitioner import ShuffleFile, StoredBucket, to_batches
from resources.store.layout import decisions_path, group_digests_path
from resources.store.tables import read_table
from resources.tasks.setup import StepSetup
from transforms.corpus import DOC, Bucket
from transforms.frames import pl

GROUP_DIGEST, SETTLED = "group_digest", "settled"
GROUP_DIGESTS = pa.schema([(DOC, pa.int64()), (GROUP_DIGEST, pa.uint64())])
_OWN, _EARLIER = "own_digest", "earlier_digest"


@dataclass(frozen=True)
class ShardState:
    seed: int
    """Changes with the shard's documents, their numbers, and the step's code and options."""
    is_decided: bool
    """Whether its earlier decisions and digests are intact."""


def recall_shard(setup: StepSetup, given: tuple[str, str, ShardState, StoredBucket]) -> ShuffleFile | None:
    """Adds each document's share of its group's digest, and the digest that it had."""
    name, shard, state, bucket = given
    rows = bucket.collect()
    docs = bucket.scratch.ranking.numbered(rows[DOC].to_numpy())
    own = np.fromiter((xxhash.xxh3_64_intdigest(d, state.seed) for d in docs.view("V8").tolist()), np.uint64)
    path = group_digests_path(setup.step.name, shard)
    stored = read_table(setup.store.folder, path) if state.is_decided else GROUP_DIGESTS.empty_table()
    earlier = pl.DataFrame({DOC: docs}).join(pl.DataFrame(stored), DOC, "left", maintain_order="left")
    recalled = rows.with_columns(pl.Series(_OWN, own), earlier[GROUP_DIGEST].alias(_EARLIER))
    return bucket.scratch.write(name, to_batches([recalled]))


def digest_groups(by: str, bucket: Bucket) -> pl.DataFrame:
    rows = bucket.collect().with_columns(pl.col(_OWN).bitwise_xor().over(by).alias(GROUP_DIGEST))
    is_settled = pl.col(GROUP_DIGEST).eq_missing(pl.col(_EARLIER)).all().over(by)
    return rows.with_columns(is_settled.alias(SETTLED)).drop(_OWN, _EARLIER)


def unsettled(bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().filter(~pl.col(SETTLED)).drop(GROUP_DIGEST, SETTLED)


def digests_and_standing_decisions(
    setup: StepSetup, shard: str, bucket: StoredBucket
) -> tuple[pa.Table, list[pa.Table]]:
    """A shard's new digests, and its earlier decisions about the documents of settled groups."""
    if bucket.is_empty():
        return GROUP_DIGESTS.empty_table(), []
    rows = bucket.collect()
    rows = rows.with_columns(pl.Series(DOC, bucket.scratch.ranking.numbered(rows[DOC].to_numpy())))
    digests, settled = (
        rows.select(DOC, GROUP_DIGEST).sort(DOC).to_arrow(),
        rows.filter(SETTLED)[DOC].to_numpy(),
    )
    if not len(settled):
        return digests, []
    earlier = read_table(setup.store.folder, decisions_path(setup.step.name, shard))
    return digests, [earlier.filter(np.isin(earlier[DOC].to_numpy(), settled))]
