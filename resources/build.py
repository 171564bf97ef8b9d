"""One run's hold on an output folder: it takes in the inputs and brings assets up to date."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import pyarrow as pa

from resources import intake
from resources.catalog import CATALOG_FILE, Catalog
from resources.executors.base import Failure
from resources.graph import Graph
from resources.inputs import Inputs
from resources.manifest import WHOLE, Manifest, Stage, Unit
from resources.plan import Fingerprint, Plan
from resources.record import RECORD_FILE, PipelineRecord
from resources.stages import StageRunner
from resources.steps import Node, Step
from resources.store import Store
from resources.tasks.job import Job, warm_up
from resources.workers import Workers


class Build:
    """A writer must hold the store's lock. Any other build changes nothing, and serves to plan."""

    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        inputs: Inputs,
        store: Store,
        workers: Workers,
        shard_size: int,
        *,
        writer: bool,
    ) -> None:
        self.name, self.graph, self.inputs, self.store = name, Graph(steps), inputs, store
        self._workers, self._shard_size, self._writer = workers, shard_size, writer
        self.catalog = store.load(CATALOG_FILE, Catalog) or Catalog()
        self._saved_catalog = self.catalog.model_dump_json()
        self._unreadable: dict[str, Failure] | None = None
        self._admitted = False
        self.schemas: dict[str, pa.Schema] = {}
        self.computed: set[Unit] = set()
        self.failures: dict[Unit, Failure] = {}
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @cached_property
    def changes(self) -> intake.Changes:
        """How the input folder differs from the catalog."""
        intake.forget_if_reader_changed(self.catalog, self.graph)
        return intake.find_changes(self.catalog, self.inputs, self.graph)

    def admit(self, only: Collection[str] | None = None) -> None:
        """Give new and changed inputs their shards, and withdraw deleted ones. Acts once in a run."""
        if not self._admitted:
            taken = self.changes
            if only is not None:
                taken = taken.limited_to({*only, *intake.forgotten(self.catalog)})
            intake.admit(self.catalog, taken, self.inputs, self.graph, self._shard_size)
            self.changes = self.changes.limited_to({*self.changes.sources} - {*taken.sources})
            self._admitted = True
            self._save_catalog()

    def inspect(self) -> None:
        """Learn what the admitted inputs hold. Acts once in a run."""
        if self._unreadable is None:
            job = self._job(self.graph.source, pa.schema([]))
            self._unreadable = intake.inspect(self.catalog, job, self._workers)
            self._save_catalog()

    def start_workers(self, stale: Collection[Node]) -> None:
        """They load their libraries while this process loads Dagster."""
        shards = max(len(self.plan.stale_shards(node)) for node in stale)
        self._workers.start().warm(warm_up, {node.step for node in stale}, shards)

    def _save_catalog(self) -> None:
        if self.catalog.model_dump_json() != self._saved_catalog:
            self.catalog.revision += 1
            self._saved_catalog = self.catalog.model_dump_json()
            vars(self).pop("plan", None)
            if self._writer:
                self.store.save(CATALOG_FILE, self.catalog)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.graph, self.store, self.catalog, self.inputs.folder, writer=self._writer)

    def check(self, steps: Collection[Step]) -> None:
        """Raise UsageError for a missing extra, model or column, or for wrong SQL."""
        for step in steps:
            self.graph.state(step)
        if any(step.name not in self.schemas for step in steps):
            self.schemas |= self.graph.schemas(steps, self.plan.source_schema)

    def tidy(self) -> None:
        """Note the recipe, and delete the results of withdrawn inputs and dropped steps."""
        record = PipelineRecord.of(self.name, self.inputs.folder.url, self.graph.steps.values())
        if record != self.store.load(RECORD_FILE, PipelineRecord):
            self.store.save(RECORD_FILE, record)
        while self.plan.leftovers:
            self.store.discard(*self.plan.leftovers.popitem())

    def run(self, node: Node, shards: Collection[str] | None = None) -> dict[Unit, Failure]:
        """Redo what is outdated in these shards of an asset, or in all. Returns what failed."""
        step, start = node.step, time.perf_counter()
        self.check([step])
        runner = StageRunner(
            self._job(step, self.schemas[step.name]), self.plan, self._workers, self._shard_size
        )
        failures = {} if node.partitioned else self._refusal(node)
        for stage in node.stages:
            if failures:
                break
            outdated = {
                unit: fingerprint
                for unit, fingerprint in self.plan.fingerprints(step, stage).items()
                if (shards is None or unit.shard in shards or unit.shard == WHOLE)
                and self.plan.why_outdated(unit, fingerprint)
            }
            if stage is Stage.SHARD:
                failures = {u: f for u, fp in outdated.items() if (f := self._obstacle(step, u, fp))}
            if ready := {unit: fp for unit, fp in outdated.items() if unit not in failures}:
                results = runner.run(stage, ready)
                self.computed |= {unit for unit, result in results.items() if isinstance(result, Manifest)}
                failures |= {unit: result for unit, result in results.items() if isinstance(result, Failure)}
        self.failures |= failures
        self.seconds[step.name] += time.perf_counter() - start
        return failures

    def _job(self, step: Step, schema: pa.Schema) -> Job:
        return Job(self.store, self.inputs.folder, step, self.graph.state(step), schema)

    def _refusal(self, node: Node) -> dict[Unit, Failure]:
        """An asset that spans all shards would be wrong if it were made from some."""
        stale = self.plan.upstream(node.step, node.stages[0])
        if not stale:
            return {}
        message = (
            f"these shards of {node.step.parent} are missing or stale: {name_some(u.shard for u in stale)}"
        )
        return {Unit(node.step.name, Stage.WHOLE): Failure(message)}

    def _obstacle(self, step: Step, unit: Unit, fingerprint: Fingerprint) -> Failure | None:
        if step.parent is None:
            unknown = [piece for piece in self.plan.shards[unit.shard] if not piece.record.sha256]
            causes: Mapping[str, Failure] = self._unreadable or {}
            # A split input is unknown as a whole if one of its parts could not be read.
            found = (causes[shard] for piece in unknown for shard in piece.record.shards if shard in causes)
            return next(found, Failure("its inputs have not been inspected")) if unknown else None
        if not self.plan.finished(Unit(step.parent, Stage.SHARD, unit.shard)):
            return Failure(f"this shard of {step.parent} is missing or damaged. Materialize it first")
        if Stage.DECISIONS in step.stages:
            decided = self.plan.finished(Unit(step.name, Stage.DECISIONS, unit.shard))
            causes_shared = fingerprint.keys() - {"decisions"}
            if not decided or any(
                decided.fingerprint[cause] != fingerprint[cause] for cause in causes_shared
            ):
                return Failure(f"{step.nodes[0].name} is older than this shard. Materialize it first")
        return None


def name_some(names: Iterable[str], most: int = 10) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")
