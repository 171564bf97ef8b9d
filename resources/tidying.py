"""Knows which files of an output are ours, and deletes those that the recipe and the inputs have outlived."""

from collections import defaultdict
from collections.abc import Collection

from resources.graph.record import RECORD_FILE, PipelineRecord
from resources.planning.plan import Plan
from resources.runtimes.base import Failure
from resources.store.layout import MANIFESTS, is_shard_of
from resources.store.manifest import WHOLE, Unit, lies_elsewhere
from resources.store.store import Store


class Tidier:
    def __init__(self, store: Store, steps: Collection[str]) -> None:
        self._store, self._noted = store, store.noted_files()
        self.record = store.load(RECORD_FILE, PipelineRecord)
        built = {path.removeprefix("export/").partition("/")[0] for path in self._noted}
        recorded = [step.name for step in self.record.steps] if self.record else sorted(built)
        self.new_steps = [name for name in steps if self.record and name not in recorded]
        self.dropped_steps = [
            name
            for name in recorded
            if name not in steps
            and name[:1].isalnum()
            and (name in built or store.folder.list(f"{MANIFESTS}/{name}"))
        ]

    def tidy(self, plan: Plan, record: PipelineRecord) -> None:
        delivered = {path for m in plan.leftovers.values() if m.folder for path in m.locations()}
        while plan.leftovers:
            self._store.discard(*plan.leftovers.popitem())
        # Now, and not when each step gets its turn, which `--until` or a failure may keep from coming.
        for unit in self._tainted(plan, record):
            delivered.update(plan.manifests[unit].locations())
            plan.discard(unit, everywhere=True)
        # A file in another folder is the user's by now, and goes only for the sake of a withdrawal.
        orphans = self._noted - _owners(plan).keys() - delivered
        self._store.delete([path for path in orphans if plan.catalog.withdrawn or not lies_elsewhere(path)])
        self.note_files(plan)
        if record != self.record:
            self._store.save(RECORD_FILE, record)
            self.record, self.new_steps = record, []

    def _tainted(self, plan: Plan, record: PipelineRecord) -> list[Unit]:
        """The units that may hold text of an input that has left its shard."""
        vacated = set(plan.catalog.vacated)
        spanning = {
            step
            for step, shape in (plan.shapes.items() if plan.catalog.withdrawn else ())
            # Under another recipe, it may have read other inputs.
            if record != self.record
            or any(is_shard_of(s, origin) for s in vacated for origin in shape.readers)
        }
        return [u for u in plan.manifests if u.shard in vacated or (u.shard == WHOLE and u.step in spanning)]

    def note_files(self, plan: Plan) -> dict[Unit, Failure]:
        """Two workers may both have found a name free. Then both fail."""
        failures = {
            unit: Failure(f"another shard writes {path} too. Name each file after its shard")
            for path, units in _owners(plan).items()
            for unit in (units if len(units) > 1 else ())
        }
        for unit in failures:
            plan.discard(unit)
        if (claimed := set(_owners(plan))) != self._noted:
            self._store.note_files(claimed)
            self._noted = claimed
        return failures


def _owners(plan: Plan) -> dict[str, list[Unit]]:
    owners = defaultdict(list)
    for unit, manifest in plan.manifests.items():
        for path in manifest.locations():
            owners[path].append(unit)
    return owners
