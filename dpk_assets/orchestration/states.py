"""What each asset holds according to the manifests, in the terms of Dagster's materializations."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import dagster as dg

from dpk_assets.explain.output import Output
from dpk_assets.explain.report.publishing import FILES, is_stale
from dpk_assets.explain.report.publishing import REPORT as REPORT_FILE
from dpk_assets.orchestration import metadata
from dpk_assets.orchestration.layout import REPORT, Layout
from dpk_assets.orchestration.survey import Survey
from dpk_assets.summary import nothing_to_train_on
from resources.digests import digest
from resources.graph.step import Node
from resources.store.manifest import WHOLE
from transforms.errors import UsageError


@dataclass(frozen=True)
class AssetState:
    key: dg.AssetKey
    versions: Mapping[str, str]
    """Of each shard that is there, or of WHOLE. It changes with the result, and with that of a parent."""
    metadata: Callable[[str], Mapping[str, Any]]
    stale: Collection[str] = ()
    partitions: dg.DynamicPartitionsDefinition | None = None
    parents: Collection[dg.AssetKey] = ()
    code_version: str = "1"
    serves_all_shards: bool = False
    """Dagster would call every shard after it stale when it changes, though few are. So it is not told."""
    other_branches: Collection[dg.AssetKey] = ()
    """Parents whose shards Dagster cannot match with these, and would likewise all count."""


class States:
    def __init__(self, layout: Layout, survey: Survey) -> None:
        self._layout, self._survey, self._build = layout, survey, survey.build
        self._versions: dict[str, dict[str, str]] = {}

    def __iter__(self) -> Iterator[AssetState]:
        """Each comes after its parents."""
        yield from map(self.of_inputs, self._layout.bound.inputs)
        yield from map(self.of_node, self._layout.nodes)
        yield self.of_report()

    def of_inputs(self, origin: str) -> AssetState:
        catalog = self._build.catalog
        records = catalog.inputs_of(origin)
        shown = {
            "files": len(records),
            "bytes": sum(record.size for record in records.values()),
            "shards": len({shard for record in records.values() for shard in record.shards}),
            "passed_over": len(catalog.origin(origin).passed_over),
        }
        digests = {path: record.sha256 for path, record in records.items()}
        versions = {WHOLE: digest(digests)} if records else {}
        unread = [] if all(digests.values()) else [WHOLE]
        key = self._layout.inputs_key(origin)
        return AssetState(key, versions, lambda _: shown, unread, serves_all_shards=True)

    def of_node(self, node: Node) -> AssetState:
        layout, build, step = self._layout, self._build, node.step
        versions, stale = self._versions_of(node), self._survey.stale(node)
        if (stale and not node.partitioned) or (not stale and nothing_to_train_on(build, step)):
            stale = versions
        structure = cache(partial(metadata.structure, build, step))
        results = build.plan.results(step.name)
        return AssetState(
            layout.key(node.name),
            versions,
            lambda shard: (
                metadata.of_index(build, node)
                if node.is_index
                else metadata.of_result(build, step, shard, results[shard]) | structure()
            ),
            stale,
            layout.partitions(step) if node.partitioned else None,
            layout.parent_keys(node),
            digest(step.identity),
            serves_all_shards=node.is_index,
            other_branches=layout.in_other_branches(node),
        )

    def of_report(self) -> AssetState:
        store, ends, versions = self._build.store, self._layout.ends, {}
        with suppress(UsageError):  # No step has run.
            if store.folder.stat(REPORT_FILE) and not is_stale(output := Output(store)):
                versions = {WHOLE: digest([output.digest, *map(self._versions_of, ends)])}
        shown = {"files": dg.MetadataValue.json([*map(store.folder.locate, FILES)])}
        key = self._layout.key(REPORT)
        return AssetState(key, versions, lambda _: shown, parents=self._layout.keys(ends))

    def _is_beside(self, node: Node, parent: Node) -> bool:
        return parent.partitioned and self._layout.branch(parent.step) == self._layout.branch(node.step)

    def _versions_of(self, node: Node) -> dict[str, str]:
        if node.name not in self._versions:
            stage = node.stages[-1] if node.is_index else None
            results = self._build.plan.results(node.step.name, stage)
            made = {shard: [manifest.fingerprint, manifest.digest] for shard, manifest in results.items()}
            parents = self._layout.parents(node)
            if node.partitioned:
                beside = [self._versions_of(parent) for parent in parents if self._is_beside(node, parent)]
                found = {shard: digest([made[shard], [v.get(shard) for v in beside]]) for shard in made}
            else:
                found = {WHOLE: digest([made, *map(self._versions_of, parents)])} if made else {}
            self._versions[node.name] = found
        return self._versions[node.name]
