"""Writes files in other tools' formats."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, RootModel

from resources.dataset import StoredAsset
from resources.digests import checksum, digest
from resources.manifest import Manifest, StoredFile
from resources.storage import absolute
from resources.store import TEMPORARY, Transaction, export_folder
from resources.tasks.job import Assignment, Job, Work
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
    with _exporting(job, assignment) as (files, work):
        _list(job, paths, files)
    return work.manifest


def _list(job: Job, paths: Sequence[str], files: _Files) -> None:
    export: Export = job.transform
    for name, text in export.listings([job.store.folder.locate(path) for path in paths]).items():
        files.create(name).write_text(text, "utf-8")


def outline_shard(job: Job, assignment: Assignment) -> Manifest:
    export: BundledExport = job.transform
    with _exporting(job, assignment) as (files, work):
        outline = export.outline(work.batches(), work)
        # The work that spans all shards is redone when the names of their files change.
        name = f"{assignment.unit.shard}.{checksum(BytesIO(outline))}"
        files.transaction.create(f"_meta/index/{job.step.name}/outlines/{name}").write_bytes(outline)
    return work.manifest


def choose_bundles(job: Job, outlines: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
    export: BundledExport = job.transform
    folder = job.store.folder
    return export.bundles(dict(zip(outlines, folder.each(folder.read, outlines.values()), strict=True)))


def bundle_paths(job: Job, name: str) -> list[str]:
    return [f"{export_folder(job.step.name)}/{name}{suffix}" for suffix in job.transform.suffixes]


@dataclass(frozen=True)
class _BundleFiles:
    staged: Mapping[str, Path]
    location: str

    def create(self, name: str) -> Path:
        return self.staged[name]


def write_bundle(job: Job, task: tuple[Assignment, str, Sequence[str]]) -> dict[str, StoredFile]:
    """Publishes files that the assignment's manifest has claimed already."""
    assignment, name, shards = task
    export: BundledExport = job.transform
    folder, inside, stored = job.store.folder, export_folder(job.step.name), {}
    with ExitStack() as cleanup:
        staged = {
            name + suffix: cleanup.enter_context(folder.staging(TEMPORARY)) for suffix in export.suffixes
        }
        batches = chain.from_iterable(map(job.parent_batches, shards))
        export.write(name, batches, _BundleFiles(staged, folder.locate(inside)), Work(job, assignment))
        for path, local in zip(bundle_paths(job, name), staged.values(), strict=True):
            with local.open("rb") as file:
                file_checksum = checksum(file)
            info = folder.publish(local, path)
            stored[path] = StoredFile(size=info.size, stamp=info.stamp, checksum=file_checksum)
    return stored


def list_bundles(job: Job, task: tuple[Assignment, Bundles, Mapping[str, StoredFile]]) -> Manifest:
    assignment, bundles, stored = task
    with _exporting(job, assignment) as (files, work):
        work.manifest.files |= stored
        _list(job, list(stored), files)
        files.create(BUNDLES_FILE).write_text(bundles.model_dump_json(indent=1), "utf-8")
    return work.manifest


def export_corpus(job: Job, task: tuple[Assignment, StoredAsset, int]) -> Manifest:
    assignment, asset, rows = task
    export: CorpusExport = job.transform
    with _exporting(job, assignment, export.destination()) as (files, work):
        work.manifest.rows_in = rows
        export.write(asset, files, work)
    return work.manifest
