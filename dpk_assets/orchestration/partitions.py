"""Shards as Dagster's dynamic partitions."""

from collections.abc import Collection

import dagster as dg

from resources.build import Build


def partitions_name(pipeline: str) -> str:
    return f"{pipeline}_shards"


def sync_partitions(instance: dg.DagsterInstance, build: Build, *, retire: bool = True) -> list[str]:
    """Register the catalog's shards, and return all keys in the order of which a range is a slice.

    Retiring the end of a range fails a run over it, so a run must not `retire`.
    """
    name, shards = partitions_name(build.name), build.catalog.shards()
    registered = dict.fromkeys(instance.get_dynamic_partitions(name))
    if new := [shard for shard in shards if shard not in registered]:
        instance.add_dynamic_partitions(name, new)
    for key in registered.keys() - shards.keys() if retire else ():
        instance.delete_dynamic_partition(name, key)
    return list(instance.get_dynamic_partitions(name))


def covering_range(keys: list[str], wanted: Collection[str]) -> dict[str, str]:
    """Run tags for the shortest range that holds the wanted keys. Up-to-date shards in it cost little."""
    covered = [key for key in keys if key in wanted] or keys[:1]
    return {
        "dagster/asset_partition_range_start": covered[0],
        "dagster/asset_partition_range_end": covered[-1],
    }
