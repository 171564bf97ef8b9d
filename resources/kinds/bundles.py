"""The stage of a bundled export that spans all shards: it writes the bundles that are new, in parallel."""

from functools import partial

from resources.kinds import files as exports
from resources.kinds.files import Bundles, Member
from resources.planning.plan import Plan
from resources.runtimes.base import Failure
from resources.store.manifest import Manifest, Stage, StoredFile, Unit
from resources.tasks.setup import StepSetup, UnitTask
from resources.tasks.workers import Workers


def export_bundles(
    setup: StepSetup, plan: Plan, workers: Workers, whole: UnitTask
) -> dict[Unit, Manifest | Failure]:
    step, unit = setup.step, whole.unit
    if not _all_outlined(setup, plan):
        return {}  # A run over some shards only. The one that does the last of them comes here again.
    shards = {shard: manifest for shard, manifest in plan.results(step).items() if manifest.rows_in}
    outlines = {shard: next(iter(manifest.files)) for shard, manifest in shards.items()}
    ((_, chosen),) = workers.run(step, partial(exports.choose_bundles, setup), {unit: outlines})
    if isinstance(chosen, Failure):
        return {unit: chosen}

    old = setup.store.manifest(unit).files
    paths = {name: exports.bundle_paths(setup, name) for name in chosen}
    stored = _intact(setup, {path: old[path] for files in paths.values() for path in files if path in old})
    new = {name: (whole, name, chosen[name]) for name in chosen if not stored.keys() >= {*paths[name]}}
    if new:
        # Claim new names first, so that a crash leaves no file that nobody may delete.
        claims = Manifest(files=old | {path: StoredFile() for name in new for path in paths[name]})
        setup.store.save_manifest(unit, claims)
        plan.record(unit, claims)
    for _, written in list(workers.run(step, partial(exports.write_bundle, setup), new)):
        if isinstance(written, Failure):
            return {unit: written}
        stored |= written

    bundles = Bundles(
        {
            name: [Member(shard=s, rows=shards[s].rows_in, digest=shards[s].digest) for s in members]
            for name, members in sorted(chosen.items())
        }
    )
    ((_, result),) = workers.run(step, partial(exports.list_bundles, setup), {unit: (whole, bundles, stored)})
    if isinstance(result, Manifest):
        plan.record(unit, result)
    return {unit: result}


def _all_outlined(setup: StepSetup, plan: Plan) -> bool:
    """Whether each shard's outline is that of the rows that a bundle would be written from."""
    parents = plan.results(plan.graph.parent(setup.step))
    return all(
        unit.shard in parents and not plan.why_outdated(unit, fingerprint)
        for unit, fingerprint in plan.fingerprints(setup.step, Stage.SHARD).items()
    )


def _intact(setup: StepSetup, files: dict[str, StoredFile]) -> dict[str, StoredFile]:
    found = zip(files.items(), setup.store.folder.each(setup.store.folder.stat, files), strict=True)
    return {path: file for (path, file), info in found if info and info.stamp == file.stamp}
