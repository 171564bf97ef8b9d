"""Shards as Dagster's dynamic partitions."""

from collections.abc import Collection

import dagster as dg

from dpk_assets.orchestration.layout import Layout, partitions_name
from resources.build import Build


def sync_partitions(
    instance: dg.DagsterInstance, layout: Layout, build: Build, *, retire: bool
) -> dict[str, list[str]]:
    """Register the catalog's shards. Returns each branch's keys, in the order of which a range is a slice.

    To `retire` a shard fails a backfill that holds it, and a run whose range ends in it.
    """
    origins = {shard: pieces[0].record.origin for shard, pieces in build.catalog.shards().items()}
    keys = {}
    for branch, nodes in layout.branches.items():
        name = partitions_name(branch)
        shards = {shard: None for shard, origin in origins.items() if origin in nodes[0].step.shape.origins}
        registered = dict.fromkeys(instance.get_dynamic_partitions(name))
        if new := [shard for shard in shards if shard not in registered]:
            instance.add_dynamic_partitions(name, new)
        if retire and (gone := registered.keys() - shards.keys()):
            # A build without the lock may be older than the shards that another has just registered.
            for key in gone - build.store.catalog().shards().keys():
                instance.delete_dynamic_partition(name, key)
        keys[branch] = list(instance.get_dynamic_partitions(name))
    return keys


def covering_range(keys: list[str], wanted: Collection[str]) -> dict[str, str]:
    """Run tags for the shortest range that holds the wanted keys. Up-to-date shards in it cost little."""
    covered = [key for key in keys if key in wanted] or keys[:1]
    return {
        "dagster/asset_partition_range_start": covered[0],
        "dagster/asset_partition_range_end": covered[-1],
    }
