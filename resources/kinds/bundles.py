"""Exports that join shards into bundles: each shard is outlined, and then the new bundles are written."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import cast

from pydantic import BaseModel, RootModel

from resources.kinds.files import ExportFiles, write_listings
from resources.store.layout import export_folder
from resources.store.manifest import Manifest, StoredFile
from resources.store.transaction import file_checksum, publish
from resources.tasks.driver import Driver, Tasks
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


def outline_shard(context: UnitContext) -> None:
    outline = context.transform.outline(context.batches(), context)
    context.create(f"_meta/index/{context.step}/outlines/{context.shard}").write_bytes(outline)
    context.manifest.rows_out = context.manifest.rows_in


def export_bundles(driver: Driver, tasks: Tasks) -> None:
    setup, ((unit, task),) = driver.setup, tasks.items()
    shards = {shard: made for shard, made in driver.plan.results(unit.step).items() if made.rows_in}
    outlines = {shard: next(iter(made.files)) for shard, made in shards.items()}
    (chosen,) = driver.map(partial(choose_bundles, setup), [outlines])

    old, suffixes = setup.store.manifest(unit).files, cast(BundledExport, setup.step.transform).suffixes
    paths = {name: [f"{export_folder(unit.step)}/{name}{suffix}" for suffix in suffixes] for name in chosen}
    intact = {
        p
        for p, info in setup.store.folder.list(export_folder(unit.step)).items()
        if p in old and old[p].stamp == info.stamp
    }
    stored = {path: old[path] if path in intact else StoredFile() for path in chain(*paths.values())}
    if new := [name for name in chosen if not intact.issuperset(paths[name])]:
        # Claim new names first, so that a crash leaves no file that nobody may delete.
        driver.plan.record(unit, claims := Manifest(files=old | stored))
        setup.store.save_manifest(unit, claims)
    for written in driver.map(partial(write_bundle, setup, task), [(name, chosen[name]) for name in new]):
        stored |= written
    members = {s: Member(shard=s, rows=made.rows_in, digest=made.digest) for s, made in shards.items()}
    bundles = Bundles({name: [members[shard] for shard in chosen[name]] for name in sorted(chosen)})
    driver.run(list_bundles, tasks, lambda _: (bundles, stored))


def choose_bundles(setup: StepSetup, outlines: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
    export: BundledExport = setup.transform
    folder = setup.store.folder
    return export.bundles(dict(zip(outlines, folder.each(folder.read, outlines.values()), strict=True)))


def write_bundle(
    setup: StepSetup, task: UnitTask, bundle: tuple[str, Sequence[str]]
) -> dict[str, StoredFile]:
    """Publishes files that the task's manifest has claimed already."""
    name, shards = bundle
    with UnitContext(setup, task) as context:
        batches = chain.from_iterable(map(setup.parent_batches, shards))
        context.transform.write(name, batches, ExportFiles(context), context)
        return {p: publish(setup.store.folder, at, p, file_checksum(at)) for p, at in context.staged.items()}


def list_bundles(context: UnitContext, bundles: Bundles, stored: Mapping[str, StoredFile]) -> None:
    context.manifest.files |= stored
    write_listings(context, list(stored))
    ExportFiles(context).create(BUNDLES_FILE).write_text(bundles.model_dump_json(indent=1), "utf-8")
