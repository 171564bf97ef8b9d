"""Writes files in other tools' formats."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, RootModel

from resources.digests import checksum, digest
from resources.storage import absolute
from resources.store.manifest import Manifest, StoredFile
from resources.store.reader import StoredAsset
from resources.store.store import TEMPORARY, Transaction, export_folder
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.export import BundledExport, CorpusExport, Export

BUNDLES_FILE = "bundles.json"


class Member(BaseModel):
    """A shard in a bundle."""

    shard: str
    rows: int
    digest: str
    """That of the shard's manifest, when the bundle was made."""


class Bundles(RootModel[dict[str, list[Member]]]):
    """By name."""


@dataclass(frozen=True)
class _Files:
    transaction: Transaction
    prefix: str
    location: str

    def create(self, name: str) -> Path:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ValueError(f"the file name '{name}' leads out of the export's folder")
        return self.transaction.create(self.prefix + name)


@contextmanager
def _exporting(
    setup: StepSetup, task: UnitTask, elsewhere: str | None = None
) -> Iterator[tuple[_Files, UnitContext]]:
    context = UnitContext(setup, task)
    with setup.store.transaction(task.unit, elsewhere and absolute(elsewhere)) as transaction:
        inside = export_folder(setup.step.name)
        location = absolute(elsewhere) if elsewhere else setup.store.folder.locate(inside)
        yield _Files(transaction, "" if elsewhere else f"{inside}/", location), context
        checksums = transaction.checksums()
        context.manifest.digest, context.manifest.rows_out = digest(checksums), context.manifest.rows_in
        transaction.commit(context.finish(), checksums)


def export_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    export: Export = setup.transform
    with _exporting(setup, task) as (files, context):
        export.write(task.unit.shard, context.batches(), files, context)
    return context.manifest


def write_listings(setup: StepSetup, given: tuple[UnitTask, Sequence[str]]) -> Manifest:
    task, paths = given
    with _exporting(setup, task) as (files, context):
        _list(setup, paths, files)
    return context.manifest


def _list(setup: StepSetup, paths: Sequence[str], files: _Files) -> None:
    export: Export = setup.transform
    for name, text in export.listings([setup.store.folder.locate(path) for path in paths]).items():
        files.create(name).write_text(text, "utf-8")


def outline_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    export: BundledExport = setup.transform
    with _exporting(setup, task) as (files, context):
        outline = export.outline(context.batches(), context)
        # The work that spans all shards is redone when the names of their files change.
        name = f"{task.unit.shard}.{checksum(BytesIO(outline))}"
        files.transaction.create(f"_meta/index/{setup.step.name}/outlines/{name}").write_bytes(outline)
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
    with _exporting(setup, task) as (files, context):
        context.manifest.files |= stored
        _list(setup, list(stored), files)
        files.create(BUNDLES_FILE).write_text(bundles.model_dump_json(indent=1), "utf-8")
    return context.manifest


def export_corpus(setup: StepSetup, given: tuple[UnitTask, StoredAsset, int]) -> Manifest:
    task, asset, rows = given
    export: CorpusExport = setup.transform
    with _exporting(setup, task, export.destination()) as (files, context):
        context.manifest.rows_in = rows
        export.write(asset, files, context)
    return context.manifest
