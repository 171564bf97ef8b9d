"""The output folder: its layout, its one writer, and how results get into it whole or not at all."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from resources.digests import checksum
from resources.manifest import Manifest, Stage, StoredFile, Unit
from resources.storage import Folder, open_folder
from resources.storage.folder import Locked
from transforms.errors import UsageError

FORMAT = 1
FORMAT_FILE = "_meta/format.json"
LOCK_FILE = "_meta/lock"
MANIFESTS = "_meta/manifests"
TEMPORARY = "_meta/tmp"

Record = TypeVar("Record", bound=BaseModel)


class OutputBusy(UsageError):
    """Another run is writing to the output."""


class _Format(BaseModel):
    format: int
    pipeline: str = ""


def rows_path(step: str, shard: str) -> str:
    return f"{step}/{shard}.parquet"


def ledger_path(step: str, shard: str) -> str:
    return f"_removed/{step}/{shard}.parquet"


def export_folder(step: str) -> str:
    return f"export/{step}"


def keys_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/keys/{shard}.arrow"


def decisions_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/decisions/{shard}.parquet"


def stamps_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/stamps/{shard}.parquet"


def _manifest_path(unit: Unit) -> str:
    return f"{MANIFESTS}/{unit.step}/{unit.stage}/{unit.shard}.json"


@dataclass(frozen=True)
class Store:
    folder: Folder

    def check_format(self, pipeline: str | None = None) -> bool:
        """Whether this is an output already. Refuses one of a newer format or of another pipeline."""
        found = self.load(FORMAT_FILE, _Format)
        if found and found.format > FORMAT:
            raise UsageError(
                f"{self.folder.url} has format {found.format}, but this dpk-assets knows only "
                f"format {FORMAT}. Upgrade dpk-assets."
            )
        if found and pipeline not in (None, found.pipeline):
            raise UsageError(
                f"{self.folder.url} belongs to the pipeline '{found.pipeline}', not '{pipeline}'. "
                "Choose another output folder."
            )
        return found is not None

    @contextmanager
    def writing(
        self, pipeline: str, steps: Collection[str], on_wait: Callable[[], None] | None = None
    ) -> Iterator[None]:
        """Be the one writer. While another is at work, raise OutputBusy, or wait if `on_wait` is given."""
        with ExitStack() as stack:
            try:
                if not self.check_format(pipeline) and not self.folder.list(MANIFESTS):
                    self._refuse_foreign_files(steps)
                self._take_lock(stack, on_wait)
                self.folder.clear(TEMPORARY)
                if not self.check_format(pipeline):
                    self.save(FORMAT_FILE, _Format(format=FORMAT, pipeline=pipeline))
            except OSError as error:
                raise UsageError(f"Cannot write to the output {self.folder.url}: {error}") from error
            stack.callback(self.folder.clear, TEMPORARY)
            yield

    def _take_lock(self, stack: ExitStack, on_wait: Callable[[], None] | None) -> None:
        announced = False
        while True:
            try:
                return stack.enter_context(self.folder.lock(LOCK_FILE))
            except Locked:
                if on_wait is None:
                    raise OutputBusy(
                        f"Another run is writing to {self.folder.url}. Try again when it has ended."
                    ) from None
            if not announced:
                on_wait()
                announced = True
            time.sleep(0.5)

    def _refuse_foreign_files(self, steps: Collection[str]) -> None:
        for subfolder in (*steps, *map(export_folder, steps), "_removed"):
            if self.folder.list(subfolder):
                raise UsageError(
                    f"{self.folder.locate(subfolder)} holds files that dpk-assets did not write. "
                    "Choose another output folder."
                )

    def load(self, path: str, kind: type[Record]) -> Record | None:
        """A record, or None if it is missing or damaged: either way its work is done again."""
        try:
            return kind.model_validate_json(self.folder.read(path))
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None

    def save(self, path: str, record: BaseModel, *, durable: bool = True) -> None:
        with self.folder.staging(TEMPORARY) as staged:
            staged.write_text(record.model_dump_json(exclude_defaults=True), "utf-8")
            self.folder.publish(staged, path, durable=durable)

    def manifests(self) -> dict[Unit, Manifest]:
        paths = [PurePosixPath(path) for path in self.folder.list(MANIFESTS) if path.endswith(".json")]
        units = [
            Unit(path.parts[2], Stage(path.parts[3]), path.stem)
            for path in paths
            if len(path.parts) == 5 and path.parts[3] in list(Stage)
        ]
        return dict(zip(units, self.folder.each(self.manifest, units), strict=True))

    def manifest(self, unit: Unit) -> Manifest:
        return self.load(_manifest_path(unit), Manifest) or Manifest()

    def save_manifest(self, unit: Unit, manifest: Manifest) -> None:
        self.save(_manifest_path(unit), manifest, durable=False)

    def folder_of(self, manifest: Manifest) -> Folder:
        return open_folder(manifest.folder) if manifest.folder else self.folder

    def discard(self, unit: Unit, manifest: Manifest) -> None:
        # Files in another folder were delivered to the user, and outlive the step that made them.
        files = [] if manifest.folder else list(manifest.files)
        self.folder.delete(files)
        self.folder.delete([_manifest_path(unit)])
        self.folder.prune([*files, _manifest_path(unit)])

    @contextmanager
    def transaction(self, unit: Unit, elsewhere: str | None = None) -> Iterator["Transaction"]:
        with ExitStack() as cleanup:
            yield Transaction(self, unit, cleanup, elsewhere)


class Transaction:
    """Stages one unit's files, then puts them in place and writes the manifest last."""

    def __init__(self, store: Store, unit: Unit, cleanup: ExitStack, elsewhere: str | None) -> None:
        self._store, self._unit, self._cleanup, self._elsewhere = store, unit, cleanup, elsewhere
        self._staged: dict[str, Path] = {}

    def create(self, path: str) -> Path:
        """A local path at which to write what will be the store's file `path`."""
        if path not in self._staged:
            self._staged[path] = self._cleanup.enter_context(self._store.folder.staging(TEMPORARY))
        return self._staged[path]

    def checksums(self) -> dict[str, str]:
        sums = {}
        for path, staged in self._staged.items():
            with staged.open("rb") as file:
                sums[path] = checksum(file)
        return sums

    def commit(self, manifest: Manifest, checksums: dict[str, str] | None = None) -> Manifest:
        store, unit = self._store, self._unit
        old = store.manifest(unit)
        if old.folder != self._elsewhere:
            store.discard(unit, old)
            old = Manifest()
        if self._staged.keys() - old.files.keys():
            # Claim new names first, so that a crash leaves no file that nobody may delete.
            claims = dict.fromkeys([*old.files, *self._staged], StoredFile())
            store.save_manifest(unit, Manifest(files=claims, folder=self._elsewhere))
        manifest.folder = self._elsewhere
        folder = store.folder_of(manifest)
        for path, file_checksum in (checksums or self.checksums()).items():
            info = folder.publish(self._staged[path], path)
            manifest.files[path] = StoredFile(size=info.size, stamp=info.stamp, checksum=file_checksum)
        folder.delete(old.files.keys() - manifest.files.keys())
        store.save_manifest(unit, manifest)
        return manifest
