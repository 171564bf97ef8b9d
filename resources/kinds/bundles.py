"""Exports that join shards into bundles: each shard is outlined, and then the new bundles are written."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, RootModel

from resources.digests import checksum
from resources.kinds.files import exporting, write_lists
from resources.kinds.kind import Driver, Results
from resources.runtimes.base import Failure
from resources.store.layout import TEMPORARY, export_folder
from resources.store.manifest import Manifest, StoredFile
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.export import BundledExport

BUNDLES_FILE = "bundles.json"


class Member(BaseModel):
    """A shard in a bundle."""

    shard: str
    rows: int
    digest: str
    """That of the shard's manifest, when the bundle was made."""


class Bundles(RootModel[dict[str, list[Member]]]):
    """By name."""


def export_bundles(driver: Driver, whole: UnitTask) -> Results:
    setup, plan, workers, step, unit = (
        driver.setup,
        driver.plan,
        driver.workers,
        driver.setup.step,
        whole.unit,
    )
    shards = {shard: manifest for shard, manifest in plan.results(step.name).items() if manifest.rows_in}
    outlines = {shard: next(iter(manifest.files)) for shard, manifest in shards.items()}
    ((_, chosen),) = workers.run(step, partial(choose_bundles, setup), {unit: outlines})
    if isinstance(chosen, Failure):
        return {unit: chosen}

    old = setup.store.manifest(unit).files
    paths = {name: bundle_paths(setup, name) for name in chosen}
    stored = _intact(setup, {path: old[path] for files in paths.values() for path in files if path in old})
    new = {name: (whole, name, chosen[name]) for name in chosen if not stored.keys() >= {*paths[name]}}
    if new:
        # Claim new names first, so that a crash leaves no file that nobody may delete.
        claims = Manifest(files=old | {path: StoredFile() for name in new for path in paths[name]})
        setup.store.save_manifest(unit, claims)
        plan.record(unit, claims)
    for _, written in list(workers.run(step, partial(write_bundle, setup), new)):
        if isinstance(written, Failure):
            return {unit: written}
        stored |= written

    bundles = Bundles(
        {
            name: [Member(shard=s, rows=shards[s].rows_in, digest=shards[s].digest) for s in members]
            for name, members in sorted(chosen.items())
        }
    )
    return driver.run(list_bundles, {unit: (whole, bundles, stored)})


def _intact(setup: StepSetup, files: dict[str, StoredFile]) -> dict[str, StoredFile]:
    found = zip(files.items(), setup.store.folder.each(setup.store.folder.stat, files), strict=True)
    return {path: file for (path, file), info in found if info and info.stamp == file.stamp}


def outline_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    export: BundledExport = setup.transform
    with exporting(setup, task) as (files, context):
        outline = export.outline(context.batches(), context)
        files.transaction.create(f"_meta/index/{setup.step.name}/outlines/{task.unit.shard}").write_bytes(
            outline
        )
    return context.manifest


def choose_bundles(setup: StepSetup, outlines: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
    export: BundledExport = setup.transform
    folder = setup.store.folder
    return export.bundles(dict(zip(outlines, folder.each(folder.read, outlines.values()), strict=True)))


def bundle_paths(setup: StepSetup, name: str) -> list[str]:
    return [f"{export_folder(setup.step.name)}/{name}{suffix}" for suffix in setup.transform.suffixes]


@dataclass(frozen=True)
class _BundleFiles:
    staged: Mapping[str, Path]
    location: str

    def create(self, name: str) -> Path:
        return self.staged[name]


def write_bundle(setup: StepSetup, given: tuple[UnitTask, str, Sequence[str]]) -> dict[str, StoredFile]:
    """Publishes files that the task's manifest has claimed already."""
    task, name, shards = given
    export: BundledExport = setup.transform
    folder, inside, stored = setup.store.folder, export_folder(setup.step.name), {}
    with ExitStack() as cleanup:
        staged = {
            name + suffix: cleanup.enter_context(folder.staging(TEMPORARY)) for suffix in export.suffixes
        }
        batches = chain.from_iterable(map(setup.parent_batches, shards))
        export.write(name, batches, _BundleFiles(staged, folder.locate(inside)), UnitContext(setup, task))
        for path, local in zip(bundle_paths(setup, name), staged.values(), strict=True):
            with local.open("rb") as file:
                file_checksum = checksum(file)
            info = folder.publish(local, path)
            stored[path] = StoredFile(size=info.size, stamp=info.stamp, checksum=file_checksum)
    return stored


def list_bundles(setup: StepSetup, given: tuple[UnitTask, Bundles, Mapping[str, StoredFile]]) -> Manifest:
    task, bundles, stored = given
    with exporting(setup, task) as (files, context):
        context.manifest.files |= stored
        write_lists(setup, list(stored), files)
        files.create(BUNDLES_FILE).write_text(bundles.model_dump_json(indent=1), "utf-8")
    return context.manifest
