"""Folds many stored digests into one. How it does is part of the stored format."""

from collections.abc import Iterable, Mapping

from resources.digests import digest
from resources.store.manifest import Manifest


def of_corpus(parents: Iterable[tuple[str, str]], keys: Iterable[tuple[str, str]]) -> str:
    """What a corpus-wide step decides from: each shard with its rows' digest, and with its keys'."""
    return digest([*parents, *keys])


def of_lineage(results: Mapping[str, Mapping[str, Manifest]]) -> str:
    """What an export of the whole corpus is made from: the rows and ledgers of all steps before it."""
    return digest(
        {
            step: [(shard, m.digest, m.ledger_digest) for shard, m in by_shard.items()]
            for step, by_shard in results.items()
        }
    )
