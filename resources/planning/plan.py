"""What is stale, and why. Manifests alone decide it."""

from collections.abc import Iterable
from functools import cached_property
from posixpath import relpath

import pyarrow as pa

from resources.digests import digest, schema_digest
from resources.graph.graph import Graph
from resources.graph.step import Node, Step
from resources.planning import dependencies as fingerprints
from resources.planning.integrity import OutsideFiles, find_damage
from resources.storage import Folder
from resources.store.catalog import Catalog
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.store import Store
from transforms.export import CorpusExport, Export

Fingerprint = dict[str, str]

# The first cause that differs is the one reported.
CAUSES = {
    "code": "the transform's code changed",
    "options": "its options changed",
    "state": "its model or other outside state changed",
    "input": "its input changed",
    "schema": "the inputs' columns changed",
    "decisions": "other documents now decide its fate differently",
    "corpus": "the corpus changed",
}


class Plan:
    def __init__(self, graph: Graph, store: Store, catalog: Catalog, inputs: Folder, *, writer: bool) -> None:
        self.graph, self.store, self.catalog = graph, store, catalog
        self._inputs = inputs
        self.shards = catalog.shards()
        found = store.manifests()
        wanted = {
            unit for step in graph.steps.values() for stage in step.stages for unit in self.units(step, stage)
        }
        self.manifests = {unit: manifest for unit, manifest in found.items() if unit in wanted}
        self.leftovers = {unit: manifest for unit, manifest in found.items() if unit not in wanted}
        """The work of withdrawn inputs and dropped steps."""
        self._damage = find_damage(store, self.manifests, writer=writer)
        self._outside = OutsideFiles(store, inputs)
        self._stale: dict[tuple[str, Stage], dict[Unit, str]] = {}

    @cached_property
    def source_schema(self) -> pa.Schema:
        return self.graph.source_schema(self.catalog)

    def units(self, step: Step, stage: Stage) -> list[Unit]:
        return [Unit(step.name, stage, shard) for shard in ([WHOLE] if stage is Stage.WHOLE else self.shards)]

    def finished(self, unit: Unit) -> Manifest | None:
        """The unit's manifest if its files can be read, stale or not."""
        manifest = self.manifests.get(unit)
        return manifest if manifest and manifest.fingerprint and unit not in self._damage else None

    def results(self, step: Step, stage: Stage | None = None) -> dict[str, Manifest]:
        """By shard."""
        units = self.units(step, stage or step.result_stage)
        return {unit.shard: manifest for unit in units if (manifest := self.finished(unit))}

    def record(self, unit: Unit, manifest: Manifest) -> None:
        self.manifests[unit] = manifest
        self._damage.pop(unit, None)
        self._outside.trust(manifest)
        self._stale.clear()

    def discard(self, unit: Unit, *, everywhere: bool = False) -> None:
        self.store.discard(unit, self.manifests.pop(unit), everywhere=everywhere)
        self._stale.clear()

    def fingerprints(self, step: Step, stage: Stage) -> dict[Unit, Fingerprint]:
        """What each unit would be made from, if it were made now."""
        common = step.identity | {"state": self.graph.state(step)}
        if step.parent is None:
            common["schema"] = schema_digest(self.source_schema)
        if stage in (Stage.DECISIONS, Stage.WHOLE):
            common["corpus"] = self._corpus_digest(step)
        if isinstance(step.transform, CorpusExport):
            # Its files may hold paths that lead from the output to the input.
            common["place"] = digest(relpath(self._inputs.url, self.store.folder.url))
        return {unit: common | self._own_causes(step, unit) for unit in self.units(step, stage)}

    def _own_causes(self, step: Step, unit: Unit) -> Fingerprint:
        if unit.stage is Stage.WHOLE:
            return {}
        if step.parent is None:
            return {"input": self.catalog.digests[unit.shard]}
        causes = {"input": self._digest(Unit(step.parent, Stage.SHARD, unit.shard))}
        if unit.stage is Stage.SHARD and Stage.DECISIONS in step.stages:
            causes["decisions"] = self._digest(Unit(step.name, Stage.DECISIONS, unit.shard))
        return causes

    def _corpus_digest(self, step: Step) -> str:
        parent = self.graph.parent(step)
        if isinstance(step.transform, Export):
            return digest([self.store.folder.url, self.exported_files(step)])
        if isinstance(step.transform, CorpusExport):
            return fingerprints.of_lineage({s.name: self.results(s) for s in self.graph.lineage(parent)})
        return fingerprints.of_corpus(self._digests(parent, Stage.SHARD), self._digests(step, Stage.KEYS))

    def _digests(self, step: Step, stage: Stage) -> list[tuple[str, str]]:
        return [(unit.shard, self._digest(unit)) for unit in self.units(step, stage)]

    def exported_files(self, step: Step) -> list[str]:
        return [path for manifest in self.results(step, Stage.SHARD).values() for path in manifest.files]

    def _digest(self, unit: Unit) -> str:
        return self.manifests[unit].digest if unit in self.manifests else ""

    def why_outdated(self, unit: Unit, fingerprint: Fingerprint) -> str | None:
        """Why the unit does not follow from what is upstream of it right now."""
        manifest = self.manifests.get(unit)
        if manifest is None or not manifest.fingerprint:
            return "not built yet"
        for cause in CAUSES | manifest.fingerprint | fingerprint:
            if manifest.fingerprint.get(cause) != fingerprint.get(cause):
                return CAUSES.get(cause, f"its {cause} changed")
        inputs = self.catalog.inputs
        if any(
            source not in inputs or inputs[source].number != n for source, n in manifest.input_numbers.items()
        ):
            return "its inputs were numbered anew"
        return self._damage.get(unit) or self._outside.change(unit, manifest)

    def upstream(self, step: Step, stage: Stage) -> dict[Unit, str]:
        """The stale units of the stage before."""
        if earlier := step.stages[: step.stages.index(stage)]:
            return self.stale(step, earlier[-1])
        return self.stale(self.graph.parent(step), Stage.SHARD) if step.parent else {}

    def stale(self, step: Step, stage: Stage) -> dict[Unit, str]:
        """Outdated units, and those that may become so when stale ones upstream are redone."""
        if (step.name, stage) not in self._stale:
            waiting = {unit.shard for unit in self.upstream(step, stage)}
            waits_for_all = bool(waiting) and stage in (Stage.DECISIONS, Stage.WHOLE)
            found = self._stale[step.name, stage] = {}
            for unit, fingerprint in self.fingerprints(step, stage).items():
                if reason := self.why_outdated(unit, fingerprint):
                    found[unit] = reason
                elif waits_for_all or unit.shard in waiting:
                    found[unit] = "may change, since something before it is stale"
        return self._stale[step.name, stage]

    def stale_shards(self, node: Node) -> dict[str, str]:
        """Shard -> reason, with WHOLE for a part of the asset that spans all shards."""
        stale = (self.stale(node.step, stage) for stage in reversed(node.stages))
        return {unit.shard: reason for units in stale for unit, reason in units.items()}

    def stale_nodes(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if self.stale_shards(node)]
