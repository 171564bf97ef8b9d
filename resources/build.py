"""One run's hold on an output folder: it takes in the inputs and brings assets up to date."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from posixpath import relpath

import pyarrow as pa

from resources.digests import digest, schema_digest
from resources.graph.graph import Graph, nodes_of
from resources.graph.record import PipelineRecord
from resources.graph.side_inputs import SideInputs
from resources.graph.step import Node, Step
from resources.inputs import intake, safeguards
from resources.inputs.listing import Inputs
from resources.kinds import kind_of
from resources.kinds.source import inspect
from resources.planning.plan import Fingerprint, Plan
from resources.runtimes.base import Failure
from resources.storage.inputs import InputFolders
from resources.store.catalog import CATALOG_FILE
from resources.store.layout import OWN_FOLDERS
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.store import Store
from resources.tasks.driver import Driver, StageFailed
from resources.tasks.setup import StepSetup, UnitTask, warm_up
from resources.tasks.workers import Workers
from resources.tidying import Tidier
from transforms.columns import CHUNK
from transforms.errors import UsageError, name_some
from transforms.uniting import united

ERROR_FILE = "_meta/last-error.txt"
"""For an error's text that must not outlive the document that it may quote."""


class Build:
    """A writer must hold the store's lock. Any other build changes nothing, and serves to plan."""

    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        inputs: Mapping[str, Inputs],
        store: Store,
        workers: Workers,
        shard_size: int,
        *,
        writer: bool,
        allow_deletion: bool = False,
    ) -> None:
        self._side = SideInputs(store, writer)
        self.name, self.graph, self.inputs, self.store = name, Graph(steps, self._side), inputs, store
        self.folders = InputFolders.of({name: each.folder for name, each in inputs.items()})
        self._workers, self._shard_size, self._writer = workers, shard_size, writer
        self.catalog = store.catalog()
        self._saved_catalog = self.catalog.model_dump_json()
        self._allow_deletion, workers.describe = allow_deletion, self._describe
        self.tidier = Tidier(store, self.graph.steps)
        self.withdrawn = list(self.catalog.withdrawn)
        """The inputs whose documents this run deletes."""
        self._unreadable: dict[str, Failure] | None = None
        self._changes: dict[str, intake.Changes] = {}
        self.schemas: dict[str, pa.Schema] = {}
        self.computed: set[Unit] = set()
        self.failures: dict[Unit, Failure] = {}
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def changes(self, origin: str) -> intake.Changes:
        """How the folder of one named input differs from the catalog."""
        if origin not in self._changes:
            source, reader = self.graph.sources[origin], self.graph.reader(origin)
            intake.forget_if_reader_changed(
                self.catalog, origin, digest([source.identity, self.graph.state(source)])
            )
            self._changes[origin] = intake.find_changes(
                self.catalog, self.inputs[origin], reader, self.inputs
            )
        return self._changes[origin]

    def changed_sources(self, origins: Iterable[str] | None = None) -> list[str]:
        """The files that have come, changed or gone, and have not been taken in."""
        return [
            s
            for origin in (self.inputs if origins is None else origins)
            for s in self.changes(origin).sources
        ]

    def _check_recipe(self) -> None:
        for subfolder in (inputs.place_in_output() or "" for inputs in self.inputs.values()):
            if subfolder in {*self.graph.steps, *self.tidier.dropped_steps, *OWN_FOLDERS}:
                place = self.store.folder.locate(subfolder)
                raise UsageError(
                    f"The input lies in {place}, which runs write to. Choose another output folder."
                )
        if not self._allow_deletion:
            safeguards.refuse_dropped_steps(self.tidier.dropped_steps)
        self.store.refuse_foreign_files(self.tidier.new_steps)

    def check_intake(self) -> None:
        """Raise UsageError for an input that cannot be read, or a run that would delete too much."""
        self._check_recipe()
        found = [*map(self.changes, self.inputs)]
        if not self._allow_deletion:
            safeguards.refuse_dropped_origins(intake.dropped_origins(self.catalog, self.inputs))
            for changes in found:
                safeguards.refuse_mass_withdrawal(self.catalog, changes, self.inputs[changes.origin])

    def admit(self, only: Collection[str] | None = None) -> None:
        """Give new and changed inputs their shards, and withdraw deleted ones. A run lists them once."""
        self.check_intake()
        found, dropped = [*map(self.changes, self.inputs)], intake.dropped_origins(self.catalog, self.inputs)
        wanted = {*self.changed_sources()} if only is None else {*only, *intake.forgotten(self.catalog)}
        taken = [changes.limited_to(wanted) for changes in found]
        for changes in (*dropped, *taken):
            intake.withdraw(self.catalog, changes)
        for changes in taken:
            origin = changes.origin
            intake.admit(
                self.catalog, changes, self.inputs[origin], self.graph.reader(origin), self._shard_size
            )
        self._changes = {changes.origin: changes.limited_to({*changes.sources} - wanted) for changes in found}
        self.withdrawn = [*dict.fromkeys([*self.withdrawn, *self.catalog.withdrawn])]
        if any(changes.sources for changes in (*dropped, *taken)):
            self._unreadable = None
            self.store.folder.delete([ERROR_FILE] if self._writer else [])
        self._save_catalog()

    def inspect(self) -> None:
        """Learn what the admitted inputs hold. Acts once for them."""
        if self._unreadable is None:
            self._unreadable = {}
            for source in self.graph.sources.values():
                self._unreadable |= inspect(self.catalog, self._setup(source, pa.schema([])), self._workers)
            self._save_catalog()
            self._note_damage()

    def _note_damage(self) -> bool:
        """Whether a source has met damage that makes more of its shards stale."""
        for source in self.graph.sources.values():
            for shard, manifest in self.plan.results(source.name).items():
                if manifest.fingerprint.get("input") == self.catalog.digests[shard]:
                    self.catalog.note_damage(manifest)
        return self._save_catalog()

    def _save_catalog(self) -> bool:
        if changed := self.catalog.model_dump_json() != self._saved_catalog:
            self.catalog.revision += 1
            self.catalog.seal()
            self._saved_catalog = self.catalog.model_dump_json()
            vars(self).pop("plan", None)
            self.schemas.clear()
            if self._writer:
                self.store.save(CATALOG_FILE, self.catalog)
        return changed

    def schema(self, step: Step) -> pa.Schema:
        return self.graph.schema(step, self.catalog, self.schemas)

    @cached_property
    def plan(self) -> Plan:
        shapes = {name: step.shape for name, step in self.graph.steps.items()}
        return Plan(shapes, self._fact, self.store, self.catalog, self.folders, writer=self._writer)

    def _fact(self, name: str, cause: str) -> str:
        step = self.graph.steps[name]
        match cause:
            case "state":
                return self.graph.state(step)
            case "schema":
                return schema_digest(self.schema(step))
            case "output":
                return digest(self.store.folder.url)
            case "place":
                return digest(
                    [relpath(self.folders[o].url, self.store.folder.url) for o in step.shape.origins]
                )
        return step.identity[cause]

    def stale_shards(self, node: Node) -> dict[str, str]:
        """Shard -> reason, with WHOLE for a part of the asset that spans all shards."""
        stale = (self.plan.stale(node.step.name, stage) for stage in reversed(node.stages))
        return {unit.shard: reason for units in stale for unit, reason in units.items()}

    def stale_nodes(self, steps: Iterable[Step]) -> list[Node]:
        return [node for node in nodes_of(steps) if self.stale_shards(node)]

    def check(self, steps: Collection[Step]) -> None:
        """Raise UsageError for a missing extra, model or column, or for wrong SQL."""
        for step in steps:
            self.graph.state(step)
        for step in steps:
            self.schema(step)

    def tidy(self) -> None:
        """Note the recipe, and delete the results of withdrawn inputs and dropped steps."""
        folders = {name: folder.url for name, folder in self.folders.by_name}
        record = PipelineRecord.of(self.name, folders, self.graph.steps.values())
        if record != self.tidier.record:
            self._check_recipe()
        self.tidier.tidy(self.plan, record)
        self._side.tidy(self.graph.steps.values())
        if self.catalog.vacated:
            self.catalog.withdrawn, self.catalog.vacated = [], []
            self._save_catalog()

    def start_workers(self, stale: Collection[Node]) -> None:
        """They load their libraries side by side, and not each when its first task comes."""
        shards = max(len(self.stale_shards(node).keys() - {WHOLE}) for node in stale)
        self._workers.start().warm(warm_up, [*dict.fromkeys(node.step for node in stale)], shards)

    def run(self, node: Node, shards: Collection[str] | None = None) -> dict[Unit, Failure]:
        """Redo what is outdated in these shards of an asset, or in all. Returns what failed."""
        step, start = self.graph.steps[node.step.name], time.perf_counter()
        self.check([step])
        refusal = self.plan.stale_reads(step.name, node.stages[-1])
        failures = {Unit(step.name, Stage.WHOLE): Failure(refusal)} if refusal else {}
        for stage in node.stages:
            # After a run over some shards only, what spans all is left to the run that does the last.
            if failures or (stage is Stage.WHOLE and node.partitioned and self.plan.stale(step.name)):
                break
            results = self._run_stage(step, stage, shards) | self.tidier.note_files(self.plan)
            self.computed |= {unit for unit, result in results.items() if isinstance(result, Manifest)}
            failures = {unit: result for unit, result in results.items() if isinstance(result, Failure)}
        self.failures |= failures
        self.seconds[step.name] += time.perf_counter() - start
        return self.run(node, shards) if step.parent is None and self._note_damage() else failures

    def _run_stage(
        self, step: Step, stage: Stage, shards: Collection[str] | None
    ) -> dict[Unit, Manifest | Failure]:
        outdated = {
            unit: fingerprint
            for unit, fingerprint in self.plan.fingerprints(step.name, stage).items()
            if (shards is None or unit.shard in shards or unit.shard == WHOLE)
            and self.plan.why_outdated(unit, fingerprint)
        }
        results: dict[Unit, Manifest | Failure] = {
            u: f for u in outdated if (f := self._obstacle(u, outdated[u]))
        }
        # Large shards go first, so that no worker is left with one at the end.
        ready = sorted((u for u in outdated if u not in results), key=lambda unit: -self._weight(unit.shard))
        tasks = {unit: UnitTask(unit, outdated[unit], self._numbers(unit.shard)) for unit in ready}
        setup = self._setup(step, self.schema(step))
        driver = Driver(setup, self.plan, self._workers, self._shard_size, results)
        try:
            if tasks:
                kind_of(type(step.transform)).run(driver, stage, tasks)
        except StageFailed as error:
            results[Unit(step.name, Stage.WHOLE)] = error.failure
        return results

    def _obstacle(self, unit: Unit, fingerprint: Fingerprint) -> Failure | None:
        if missing := self.plan.missing_read(unit, fingerprint):
            return Failure(missing)
        pieces = self.plan.shards[unit.shard] if not self.graph.steps[unit.step].parents else []
        # A split input is unknown as a whole if one of its parts could not be read.
        unknown = [shard for piece in pieces if not piece.record.sha256 for shard in piece.record.shards]
        causes = filter(None, map((self._unreadable or {}).get, unknown))
        return next(causes, Failure("its inputs have not been inspected")) if unknown else None

    def _setup(self, step: Step, schema: pa.Schema) -> StepSetup:
        state, arriving = self.graph.state(step), None
        if len(step.parents) > 1 or step.against:
            arriving = united({name: self.schema(self.graph.steps[name]) for name in step.parents})
        if step.against and CHUNK in self.schema(self.graph.steps[step.against]).names:
            arriving = united({"own": arriving, "reference": pa.schema([(CHUNK, pa.int64())])})
        return StepSetup(self.store, self.folders, step, state, self.graph.pins[step.name], schema, arriving)

    def _weight(self, shard: str) -> int:
        return sum(piece.record.weight // piece.part.count for piece in self.plan.shards.get(shard, []))

    def _numbers(self, shard: str) -> dict[str, int]:
        if shard == WHOLE:
            return {source: record.number for source, record in self.catalog.inputs.items()}
        return {piece.source: piece.record.number for piece in self.plan.shards[shard]}

    def _describe(self, key: object) -> str:
        shard = key.shard if isinstance(key, Unit) else key
        if not isinstance(shard, str) or shard == WHOLE:
            return "its work on the whole corpus"
        return f"the shard {shard} ({name_some((p.source for p in self.catalog.shards()[shard]), 3)})"
