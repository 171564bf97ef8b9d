"""What is stale, and why. Manifests alone decide it, for a run and for the reader of an output alike."""

from collections.abc import Callable, Mapping
from functools import partial

from resources.digests import digest
from resources.planning.dependencies import CORPUS, Dependency, Scope, Shape
from resources.planning.integrity import OutsideFiles, find_damage
from resources.storage.inputs import InputFolders
from resources.store.catalog import Catalog
from resources.store.manifest import WHOLE, Manifest, Stage, Unit
from resources.store.store import Store
from transforms.errors import name_some

Fingerprint = dict[str, str | None]
"""By cause. None stands for a fact that cannot be known here, and is not compared."""

# The first cause that differs is the one reported.
CAUSES = {
    "code": "the transform's code changed",
    "options": "its options changed",
    "state": "its model or other outside state changed",
    "input": "its input changed",
    "schema": "the inputs' columns changed",
    "decisions": "other documents now decide its fate differently",
    "keys": "its keys changed",
    CORPUS: "the corpus changed",
}


class Plan:
    """`fact(step, cause)` answers for `Scope.FACT`. Without `inputs`, it trusts sizes and opens no file."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        fact: Callable[[str, str], str | None],
        store: Store,
        catalog: Catalog,
        inputs: InputFolders | None = None,
        *,
        writer: bool = False,
    ) -> None:
        self.shapes, self._fact, self._store, self.catalog = shapes, fact, store, catalog
        self.shards = catalog.shards()
        self._shards_of: dict[tuple[str, ...], list[str]] = {}
        self.leftovers = store.manifests()
        """The work of withdrawn inputs and dropped steps."""
        wanted = (
            unit for step in shapes for stage in shapes[step].stages for unit in self.units(step, stage)
        )
        renewals = [Unit(step, Stage.DECISIONS) for step in shapes if Stage.DECISIONS in shapes[step].stages]
        self.manifests = {u: self.leftovers.pop(u) for u in (*wanted, *renewals) if u in self.leftovers}
        checked = {
            u: m for u, m in self.manifests.items() if inputs or u.stage is shapes[u.step].result_stage
        }
        self._damage = find_damage(store, checked, thorough=bool(inputs), writer=writer)
        self._outside = OutsideFiles(store, inputs)
        self._stale: dict[tuple[str, Stage], dict[Unit, str]] = {}
        for unit in renewals:
            if self.is_whole(unit.step, unit.stage):
                self._apply_renewal(unit)

    def units(self, step: str, stage: Stage) -> list[Unit]:
        shards = [WHOLE] if stage is Stage.WHOLE else self.shards_of(step, stage)
        return [Unit(step, stage, shard) for shard in shards]

    def shards_of(self, step: str, stage: Stage = Stage.SHARD) -> list[str]:
        """`shards` holds those of all inputs. A step has those of the inputs that lead to it."""
        origins = tuple(self.shapes[step].origins_of(stage))
        if origins not in self._shards_of:
            self._shards_of[origins] = [shard for shard in self.shards if self._origin(shard) in origins]
        return self._shards_of[origins]

    def _origin(self, shard: str) -> str:
        return self.shards[shard][0].record.origin

    def same_shard(self, dependency: Dependency, shard: str) -> Unit:
        origin = self._origin(shard)
        step, stage = next(on for on in dependency.on if origin in self.shapes[on[0]].origins_of(on[1]))
        return Unit(step, stage, shard)

    def finished(self, unit: Unit) -> Manifest | None:
        """The unit's manifest if its files can be read, stale or not."""
        manifest = self.manifests.get(unit)
        return manifest if manifest and manifest.fingerprint and unit not in self._damage else None

    def results(self, step: str, stage: Stage | None = None) -> dict[str, Manifest]:
        """By shard."""
        units = self.units(step, stage or self.shapes[step].result_stage)
        return {unit.shard: manifest for unit in units if (manifest := self.finished(unit))}

    def current(self, step: str) -> dict[str, Manifest]:
        """The results that are not stale."""
        stale = {unit.shard for unit in self.stale(step)}
        return {shard: manifest for shard, manifest in self.results(step).items() if shard not in stale}

    def record(self, unit: Unit, manifest: Manifest) -> None:
        self.manifests[unit] = manifest
        self._damage.pop(unit, None)
        self._outside.trust(manifest)
        self._stale.clear()

    def discard(self, unit: Unit, *, everywhere: bool = False) -> None:
        self._store.discard(unit, self.manifests.pop(unit), everywhere=everywhere)
        self._stale.clear()

    def renew(self, step: str, stage: Stage) -> None:
        """Notes in one manifest that all of a stage's units, as they are, suit today's corpus."""
        corpus = self._digests(step, CORPUS, self.shapes[step].stages[stage][CORPUS])(WHOLE)
        unit, renewal = Unit(step, stage), Manifest(fingerprint={CORPUS: corpus or ""})
        renewal.digest = self._digest_of_all(step, stage)
        self._store.save_manifest(unit, renewal)
        self.record(unit, renewal)
        self._apply_renewal(unit)

    def is_whole(self, step: str, stage: Stage) -> bool:
        """Whether the stage's results are just those that were last renewed: none lost, none newer."""
        renewal = self.finished(Unit(step, stage))
        return renewal is not None and renewal.digest == self._digest_of_all(step, stage)

    def _digest_of_all(self, step: str, stage: Stage) -> str:
        results = self.results(step, stage).items()
        return digest({shard: [m.fingerprint | {CORPUS: ""}, m.checksums()] for shard, m in results})

    def _apply_renewal(self, unit: Unit) -> None:
        for manifest in self.results(unit.step, unit.stage).values():
            manifest.fingerprint |= self.manifests[unit].fingerprint

    def fingerprints(self, step: str, stage: Stage) -> dict[Unit, Fingerprint]:
        """What each unit would be made from, if it were made now."""
        causes = {c: self._digests(step, c, on) for c, on in self.shapes[step].stages[stage].items()}
        return {unit: {c: of(unit.shard) for c, of in causes.items()} for unit in self.units(step, stage)}

    def _digests(self, step: str, cause: str, dependency: Dependency) -> Callable[[str], str | None]:
        """For each shard. Only stored digests go into it, and how it folds many is part of the format."""
        read = partial(self._stored, ledgers=dependency.scope is Scope.WITH_LEDGERS)
        match dependency.scope:
            case Scope.INPUTS:
                return self.catalog.digests.__getitem__
            case Scope.SAME_SHARD:
                return lambda shard: read(self.same_shard(dependency, shard))[1]
            case Scope.FACT:
                common = self._fact(step, cause)
            case Scope.ALL_SHARDS:
                common = digest([read(unit) for on in dependency.on for unit in self.units(*on)])
            case Scope.WITH_LEDGERS:
                common = digest({on[0]: [*map(read, self.units(*on))] for on in dependency.on})
        return lambda _: common

    def _stored(self, unit: Unit, *, ledgers: bool) -> tuple[str, ...]:
        manifest = self.manifests.get(unit) or Manifest()
        return unit.shard, manifest.digest, *[manifest.ledger_digest] * ledgers

    def why_outdated(self, unit: Unit, fingerprint: Fingerprint) -> str | None:
        """Why the unit does not follow from what is upstream of it right now. Nothing else decides that."""
        manifest = self.manifests.get(unit)
        if manifest is None or not manifest.fingerprint:
            return "not built yet"
        for cause in CAUSES | manifest.fingerprint | fingerprint:
            if fingerprint.get(cause, "") not in (None, manifest.fingerprint.get(cause, "")):
                return CAUSES.get(cause, f"its {cause} changed")
        inputs = self.catalog.inputs
        if any(s not in inputs or inputs[s].number != n for s, n in manifest.input_numbers.items()):
            return "its inputs were numbered anew"
        return self._damage.get(unit) or self._outside.change(unit, manifest)

    def stale(self, step: str, stage: Stage | None = None) -> dict[Unit, str]:
        """Outdated units, and those that may become so when stale ones upstream are redone."""
        stage = stage or self.shapes[step].result_stage
        if (step, stage) not in self._stale:
            waiting: set[str] = set()
            for dependency in self.shapes[step].stages[stage].values():
                if found := {unit.shard for on in dependency.on for unit in self.stale(*on)}:
                    waiting |= found if dependency.scope is Scope.SAME_SHARD else {WHOLE, *self.shards}
            waits = dict.fromkeys(waiting, "may change, since something before it is stale")
            self._stale[step, stage] = {
                unit: reason
                for unit, fingerprint in self.fingerprints(step, stage).items()
                if (reason := self.why_outdated(unit, fingerprint) or waits.get(unit.shard))
            }
        return self._stale[step, stage]

    def stale_reads(self, step: str, stage: Stage) -> str | None:
        """Why the work on all shards cannot begin. It would be wrong if it were done on some."""
        for dependency in self.shapes[step].stages[stage].values():
            for on in reversed(dependency.on) if dependency.scope is not Scope.SAME_SHARD else ():
                if on[0] != step and (stale := self.stale(*on)):
                    return (
                        f"these shards of {on[0]} are missing or stale: {name_some(u.shard for u in stale)}"
                    )
        return None

    def missing_read(self, unit: Unit, fingerprint: Fingerprint) -> str | None:
        """Why the work on one shard cannot begin."""
        for dependency in self.shapes[unit.step].stages[unit.stage].values():
            if dependency.scope is Scope.SAME_SHARD:
                read = self.same_shard(dependency, unit.shard)
                if read.step != unit.step and not self.finished(read):
                    return f"this shard of {read.step} is missing or damaged. Materialize it first"
                # Decisions about these very rows will do, even if other shards have changed since.
                shared = {c: fingerprint.get(c) for c in self.shapes[read.step].stages[read.stage]}
                if read.step == unit.step and self.why_outdated(read, shared):
                    return f"{read.step}_index is older than this shard. Materialize it first"
        return None
