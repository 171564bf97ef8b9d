"""Writes files in other tools' formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from resources.dataset import StoredAsset
from resources.digests import digest
from resources.manifest import Manifest
from resources.storage import absolute
from resources.store import Transaction, export_folder
from resources.tasks.job import Assignment, Job, Work
from transforms.export import CorpusExport, Export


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
    job: Job, assignment: Assignment, elsewhere: str | None = None
) -> Iterator[tuple[_Files, Work]]:
    work = Work(job, assignment)
    with job.store.transaction(assignment.unit, elsewhere and absolute(elsewhere)) as transaction:
        inside = export_folder(job.step.name)
        location = absolute(elsewhere) if elsewhere else job.store.folder.locate(inside)
        yield _Files(transaction, "" if elsewhere else f"{inside}/", location), work
        checksums = transaction.checksums()
        work.manifest.digest, work.manifest.rows_out = digest(checksums), work.manifest.rows_in
        transaction.commit(work.finish(), checksums)


def export_shard(job: Job, assignment: Assignment) -> Manifest:
    export: Export = job.transform
    with _exporting(job, assignment) as (files, work):
        export.write(assignment.unit.shard, work.batches(), files, work)
    return work.manifest


def write_listings(job: Job, task: tuple[Assignment, Sequence[str]]) -> Manifest:
    assignment, paths = task
    export: Export = job.transform
    with _exporting(job, assignment) as (files, work):
        for name, text in export.listings([job.store.folder.locate(path) for path in paths]).items():
            files.create(name).write_text(text, "utf-8")
    return work.manifest


def export_corpus(job: Job, task: tuple[Assignment, StoredAsset, int]) -> Manifest:
    assignment, asset, rows = task
    export: CorpusExport = job.transform
    with _exporting(job, assignment, export.destination()) as (files, work):
        work.manifest.rows_in = rows
        export.write(asset, files, work)
    return work.manifest
