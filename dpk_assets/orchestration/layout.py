"""What a recipe's parts are called in Dagster, and how its assets hang together."""

from collections.abc import Iterable
from functools import cached_property

import dagster as dg

from dpk_assets.recipe.bound import BoundRecipe
from resources.graph.graph import Graph, nodes_of
from resources.graph.step import Node, Step

INPUTS, REPORT = "inputs", "report"
AUTOMATIC_TAG = "dpk/inputs_admitted"
"""Marks a run of a sensor or the schedule. They choose its inputs, so that none slips in half-copied."""
BACKFILL_TAG = "dagster/backfill"


class Layout:
    """A *branch* is the steps that have the same shards. A Dagster job can span no more than one."""

    def __init__(self, bound: BoundRecipe) -> None:
        self.bound, self.name, self.nodes = bound, bound.name, nodes_of(bound.steps)
        self.graph = Graph(bound.steps)
        self.store_key, self.runtime_key = f"{self.name}_store", f"{self.name}_runtime"

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset])

    def inputs_key(self, origin: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, INPUTS, *filter(None, [origin])])

    def prefix(self, origin: str) -> str:
        """Of the names of an input's sensors and job."""
        return f"{self.name}_{origin}" if origin else self.name

    def branch(self, step: Step) -> str:
        """The branch of the recipe's last step goes by the pipeline's name."""
        origins = sorted(step.shape.origins)
        if origins == sorted(self.bound.steps[-1].shape.origins):
            return self.name
        return f"{self.name}_{'_and_'.join(origin or 'unnamed' for origin in origins)}"

    @cached_property
    def branches(self) -> dict[str, list[Node]]:
        """The pipeline's own comes last."""
        names = sorted(dict.fromkeys(map(self.branch, self.bound.steps)), key=lambda name: name == self.name)
        return {name: [node for node in self.nodes if self.branch(node.step) == name] for name in names}

    def partitions(self, step: Step) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=partitions_name(self.branch(step)))

    def parents(self, node: Node) -> list[Node]:
        read = (self.graph.steps[name] for name in dict.fromkeys(node.step.shape.readers.values()) if name)
        return [*(step.nodes[-1] for step in read), *node.step.nodes[: node.step.nodes.index(node)]]

    def parent_keys(self, node: Node) -> list[dg.AssetKey]:
        return self.keys(self.parents(node)) if node.step.parents else [self.inputs_key(node.step.origin)]

    def in_other_branches(self, node: Node) -> list[dg.AssetKey]:
        """The parents whose shards Dagster cannot match with its own."""
        parents = self.parents(node) if node.partitioned else ()
        return self.keys(
            p for p in parents if p.partitioned and self.branch(p.step) != self.branch(node.step)
        )

    def keys(self, nodes: Iterable[Node]) -> list[dg.AssetKey]:
        return [self.key(node.name) for node in nodes]

    @cached_property
    def ends(self) -> list[Node]:
        """What the report follows."""
        read = {parent.name for node in self.nodes for parent in self.parents(node)}
        return [node for node in self.nodes if node.name not in read]

    def jobs(self) -> list[str]:
        return [*map(build_job, self.branches), *(ingest_job(self.prefix(o)) for o in self.bound.inputs)]


def partitions_name(branch: str) -> str:
    return f"{branch}_shards"


def build_job(branch: str) -> str:
    return f"{branch}_build"


def ingest_job(prefix: str) -> str:
    return f"{prefix}_ingest"
