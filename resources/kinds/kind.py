"""Turns the outdated units of one stage into tasks, and records what comes back."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from resources.kinds import files as exports
from resources.kinds import shard as shards
from resources.kinds import source as ingest
from resources.kinds.bundles import export_bundles
from resources.kinds.whole import write_summary
from resources.planning.plan import Fingerprint, Plan
from resources.runtimes.base import Failure
from resources.shuffle.driver import RoundFailed, open_rounds
from resources.shuffle.tasks import write_decisions, write_keys
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.reader import StoredAsset, stretches
from resources.tasks.setup import StepSetup, UnitTask
from resources.tasks.workers import Workers
from transforms.base import Regrouper
from transforms.corpus import CorpusFilter, CorpusSummary
from transforms.export import BundledExport, CorpusExport, Export
from transforms.source import Source

Results = dict[Unit, Manifest | Failure]


@dataclass(frozen=True)
class StageRunner:
    job: StepSetup
    plan: Plan
    workers: Workers
    shard_size: int

    def run(self, stage: Stage, outdated: Mapping[Unit, Fingerprint]) -> Results:
        # Large shards go first, so that no worker is left with one at the end.
        order = sorted(outdated, key=lambda unit: -self._weight(unit.shard))
        assignments = {unit: UnitTask(unit, outdated[unit], self._numbers(unit.shard)) for unit in order}
        match stage, self.job.step.transform:
            case Stage.KEYS, _:
                return self._run(write_keys, assignments, self.job.step.nodes[0].name)
            case (Stage.DECISIONS, _) | (Stage.WHOLE, CorpusSummary()):
                return self._decide(assignments)
            case Stage.WHOLE, BundledExport():
                return export_bundles(self.job, self.plan, self.workers, *assignments.values())
            case _, BundledExport():
                return self._run(exports.outline_shard, assignments)
            case Stage.WHOLE, Export():
                files = self.plan.exported_files(self.job.step)
                return self._run(exports.write_listings, {u: (a, files) for u, a in assignments.items()})
            case _, CorpusExport():
                return self._export_corpus(assignments)
            case _, Source():
                pieces = self.plan.shards
                return self._run(ingest.read_shard, {u: (a, pieces[u.shard]) for u, a in assignments.items()})
            case _, Export():
                return self._run(exports.export_shard, assignments)
            case _, Regrouper():
                return self._run(shards.regroup_shard, assignments)
            case _, CorpusFilter():
                return self._run(shards.apply_decisions, assignments)
        return self._run(shards.transform_shard, assignments)

    def _weight(self, shard: str) -> int:
        return sum(piece.record.weight // piece.part.count for piece in self.plan.shards.get(shard, []))

    def _numbers(self, shard: str) -> dict[str, int]:
        if shard == WHOLE:
            return {source: record.number for source, record in self.plan.catalog.inputs.items()}
        return {piece.source: piece.record.number for piece in self.plan.shards[shard]}

    def _run(
        self,
        function: Callable[[StepSetup, Any], Manifest],
        tasks: Mapping[Unit, Any],
        label: str | None = None,
    ) -> Results:
        results: Results = {}
        for unit, result in self.workers.run(self.job.step, partial(function, self.job), tasks, label):
            results[unit] = result
            if isinstance(result, Manifest):
                self.plan.record(unit, result)
        return results

    def _export_corpus(self, assignments: Mapping[Unit, UnitTask]) -> Results:
        parent, asset = self.plan.graph.parent(self.job.step), None
        order = stretches(self.plan.catalog)
        for step in self.plan.graph.lineage(parent):
            asset = StoredAsset(self.job.store, step.name, asset, order)
        rows = sum(manifest.rows_out for manifest in self.plan.results(parent).values())
        return self._run(exports.export_corpus, {u: (a, asset, rows) for u, a in assignments.items()})

    def _decide(self, assignments: Mapping[Unit, UnitTask]) -> Results:
        step, start = self.job.step, time.perf_counter()
        assert isinstance(step.transform, CorpusFilter | CorpusSummary)
        try:
            with open_rounds(self.job, self.plan, self.workers, self.shard_size) as rounds:
                decided = step.transform.decide(rounds)
                if isinstance(step.transform, CorpusFilter):
                    with rounds.by_shard(decided) as buckets, rounds.by_shard(rounds.digested) as digested:
                        share = (time.perf_counter() - start) / len(buckets)
                        tasks = {
                            u: (a, buckets[u.shard], digested[u.shard], share) for u, a in assignments.items()
                        }
                        return self._run(write_decisions, tasks, step.nodes[0].name)
                runs, keys = rounds.sorted_runs(decided), self.plan.results(step, Stage.KEYS).values()
                so_far = Manifest(
                    rows_in=sum(manifest.rows_in for manifest in keys),
                    bytes_in=sum(manifest.bytes_in for manifest in keys),
                    seconds=time.perf_counter() - start,
                )
                return self._run(
                    write_summary, {u: (a, rounds.scratch, runs, so_far) for u, a in assignments.items()}
                )
        except RoundFailed as error:
            return {Unit(step.name, Stage.WHOLE): error.failure}
