"""One run's hold on an output folder: it takes in the inputs and brings assets up to date."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import pyarrow as pa

from resources.graph.graph import Graph
from resources.graph.record import RECORD_FILE, PipelineRecord
from resources.graph.step import Node, Step
from resources.inputs import intake, safeguards
from resources.inputs.listing import Inputs
from resources.kinds.kind import StageRunner
from resources.planning.plan import Fingerprint, Plan
from resources.runtimes.base import Failure
from resources.store.catalog import CATALOG_FILE
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.store import MANIFESTS, OWN_FOLDERS, Store
from resources.tasks.setup import StepSetup, warm_up
from resources.tasks.workers import Workers
from transforms.errors import UsageError, name_some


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
        allow_deletion: bool = False,
    ) -> None:
        self.name, self.graph, self.inputs, self.store = name, Graph(steps), inputs, store
        self._workers, self._shard_size, self._writer = workers, shard_size, writer
        self.catalog = store.catalog()
        self._saved_catalog = self.catalog.model_dump_json()
        self._allow_deletion, workers.describe = allow_deletion, self._describe
        self._record = store.load(RECORD_FILE, PipelineRecord)
        self._noted_files = store.noted_files()
        self.withdrawn = list(self.catalog.withdrawn)
        """The inputs whose documents this run deletes."""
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

    @cached_property
    def dropped_steps(self) -> list[str]:
        """Those that are built, but not in the recipe."""
        built = {path.removeprefix("export/").partition("/")[0] for path in self._noted_files}
        recorded = [step.name for step in self._record.steps] if self._record else sorted(built)
        gone = (name for name in recorded if name not in self.graph.steps and name[:1].isalnum())
        return [name for name in gone if name in built or self.store.folder.list(f"{MANIFESTS}/{name}")]

    def _check_recipe(self) -> None:
        if (subfolder := self.inputs.place_in_output()) in {
            *self.graph.steps,
            *self.dropped_steps,
            *OWN_FOLDERS,
        }:
            raise UsageError(
                f"The input lies in {self.store.folder.locate(subfolder or '')}, which runs write to. "
                "Choose another output folder."
            )
        if not self._allow_deletion:
            safeguards.refuse_dropped_steps(self.dropped_steps)
        if self._record:
            self.store.refuse_foreign_files(self.graph.steps.keys() - {s.name for s in self._record.steps})

    def admit(self, only: Collection[str] | None = None) -> None:
        """Give new and changed inputs their shards, and withdraw deleted ones. Acts once in a run."""
        if not self._admitted:
            self._check_recipe()
            taken = self.changes
            if not self._allow_deletion:
                safeguards.refuse_mass_withdrawal(self.catalog, taken, self.inputs)
            if only is not None:
                taken = taken.limited_to({*only, *intake.forgotten(self.catalog)})
            intake.admit(self.catalog, taken, self.inputs, self.graph, self._shard_size)
            self.changes = self.changes.limited_to({*self.changes.sources} - {*taken.sources})
            self._admitted, self.withdrawn = True, list(self.catalog.withdrawn)
            self._save_catalog()

    def inspect(self) -> None:
        """Learn what the admitted inputs hold. Acts once in a run."""
        if self._unreadable is None:
            job = self._job(self.graph.source, pa.schema([]))
            self._unreadable = intake.inspect(self.catalog, job, self._workers)
            self._save_catalog()
            self._spread_errors()

    def _spread_errors(self) -> bool:
        """Damage that one part of a split input has met takes the whole input, as it would unsplit."""
        inputs, found = self.catalog.inputs, False
        for shard, manifest in self.plan.results(self.graph.source).items():
            if manifest.fingerprint.get("input") == self.catalog.digests[shard]:
                for source, error in manifest.errors.items():
                    if len(inputs[source].shards) > 1 and not inputs[source].error:
                        inputs[source].error, found = error, True
        self._save_catalog()
        return found

    def start_workers(self, stale: Collection[Node]) -> None:
        """They load their libraries while this process loads Dagster."""
        shards = max(len(self.plan.stale_shards(node)) for node in stale)
        self._workers.start().warm(warm_up, {node.step for node in stale}, shards)

    def _save_catalog(self) -> None:
        if self.catalog.model_dump_json() != self._saved_catalog:
            self.catalog.revision += 1
            self.catalog.seal()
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
        if record != self._record:
            self._check_recipe()
        plan, tainted = self.plan, {shard for shards in self.catalog.withdrawn.values() for shard in shards}
        delivered = {path for m in plan.leftovers.values() if m.folder for path in m.locations()}
        while plan.leftovers:
            self.store.discard(*plan.leftovers.popitem())
        # Now, and not when each step gets its turn, which `--until` or a failure may keep from coming.
        for unit in [unit for unit in plan.manifests if tainted and unit.shard in {*tainted, WHOLE}]:
            plan.discard(unit, everywhere=True)
        self.store.delete(self._noted_files - self._claimed_files() - delivered)
        self._note_files()
        if record != self._record:
            self.store.save(RECORD_FILE, record)
            self._record = record
        if self.catalog.withdrawn:
            self.catalog.withdrawn = {}
            self._save_catalog()

    def _claimed_files(self) -> set[str]:
        return {path for manifest in self.plan.manifests.values() for path in manifest.locations()}

    def _note_files(self) -> None:
        if (claimed := self._claimed_files()) != self._noted_files:
            self.store.note_files(claimed)
            self._noted_files = claimed

    def _describe(self, key: object) -> str:
        shard = key.shard if isinstance(key, Unit) else key
        if not isinstance(shard, str) or shard == WHOLE:
            return "its work on the whole corpus"
        return f"the shard {shard} ({name_some((p.source for p in self.catalog.shards()[shard]), 3)})"

    def run(self, node: Node, shards: Collection[str] | None = None) -> dict[Unit, Failure]:
        """Redo what is outdated in these shards of an asset, or in all. Returns what failed."""
        step, start = self.graph.steps[node.step.name], time.perf_counter()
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
                results = runner.run(stage, ready) | self._shared_names(step)
                self.computed |= {unit for unit, result in results.items() if isinstance(result, Manifest)}
                failures |= {unit: result for unit, result in results.items() if isinstance(result, Failure)}
        self._note_files()
        self.failures |= failures
        self.seconds[step.name] += time.perf_counter() - start
        return self.run(node, shards) if step.parent is None and self._spread_errors() else failures

    def _shared_names(self, step: Step) -> dict[Unit, Failure]:
        """Two workers may both have found a name free."""
        owners: defaultdict[str, list[Unit]] = defaultdict(list)
        for unit, manifest in self.plan.manifests.items():
            for path in manifest.locations() if unit.step == step.name else ():
                owners[path].append(unit)
        failures = {
            unit: Failure(f"another shard writes {path} too. Name each file after its shard")
            for path, units in owners.items()
            for unit in (units if len(units) > 1 else ())
        }
        for unit in failures:
            self.plan.discard(unit)
        return failures

    def _job(self, step: Step, schema: pa.Schema) -> StepSetup:
        return StepSetup(
            self.store, self.inputs.folder, step, self.graph.state(step), self.graph.pins[step.name], schema
        )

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
