"""Writes files in other tools' formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from resources.digests import digest
from resources.kinds.kind import Driver, Results
from resources.storage import absolute
from resources.store.layout import export_folder
from resources.store.manifest import Manifest
from resources.store.transaction import Transaction
from resources.tasks.setup import StepSetup, UnitContext, UnitTask
from transforms.export import Export


@dataclass(frozen=True)
class ExportFiles:
    transaction: Transaction
    prefix: str
    location: str

    def create(self, name: str) -> Path:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ValueError(f"the file name '{name}' leads out of the export's folder")
        return self.transaction.create(self.prefix + name)


@contextmanager
def exporting(
    setup: StepSetup, task: UnitTask, elsewhere: str | None = None
) -> Iterator[tuple[ExportFiles, UnitContext]]:
    context = UnitContext(setup, task)
    with Transaction(setup.store, task.unit, elsewhere and absolute(elsewhere)) as transaction:
        inside = export_folder(setup.step.name)
        location = absolute(elsewhere) if elsewhere else setup.store.folder.locate(inside)
        yield ExportFiles(transaction, "" if elsewhere else f"{inside}/", location), context
        checksums = transaction.checksums()
        context.manifest.digest, context.manifest.rows_out = digest(checksums), context.manifest.rows_in
        transaction.commit(context.finish(), checksums)


def export_shard(setup: StepSetup, task: UnitTask) -> Manifest:
    export: Export = setup.transform
    with exporting(setup, task) as (files, context):
        export.write(task.unit.shard, context.batches(), files, context)
    return context.manifest


def list_files(driver: Driver, task: UnitTask) -> Results:
    paths = [path for manifest in driver.plan.results(task.unit.step).values() for path in manifest.files]
    return driver.run(write_listings, {task.unit: (task, paths)})


def write_listings(setup: StepSetup, given: tuple[UnitTask, Sequence[str]]) -> Manifest:
    task, paths = given
    with exporting(setup, task) as (files, context):
        write_lists(setup, paths, files)
    return context.manifest


def write_lists(setup: StepSetup, paths: Sequence[str], files: ExportFiles) -> None:
    export: Export = setup.transform
    for name, text in export.listings([setup.store.folder.locate(path) for path in paths]).items():
        files.create(name).write_text(text, "utf-8")
