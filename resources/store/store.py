"""The output folder: its layout, its one writer, and how results get into it whole or not at all."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from resources.digests import checksum
from resources.inputs.listing import Inputs
from resources.storage import Folder, open_folder, split_file
from resources.storage.folder import Locked
from resources.store import migrations
from resources.store.catalog import CATALOG_FILE, Catalog
from resources.store.manifest import Manifest, Stage, StoredFile, Unit
from transforms.errors import UsageError

FORMAT = 2
FORMAT_FILE = "_meta/format.json"
FILES_FILE = "_meta/files.json"
LOCK_FILE = "_meta/lock"
MANIFESTS = "_meta/manifests"
TEMPORARY = "_meta/tmp"
OWN_FOLDERS = ("export", "_meta", "_publish", "_removed")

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


def group_digests_path(step: str, shard: str) -> str:
    return f"_meta/index/{step}/group_digests/{shard}.parquet"


def reads_path(unit: Unit) -> str:
    return f"_meta/reads/{unit.step}/{unit.stage}/{unit.shard}.json"


def _manifest_path(unit: Unit) -> str:
    return f"{MANIFESTS}/{unit.step}/{unit.stage}/{unit.shard}.json"


@dataclass(frozen=True)
class Store:
    folder: Folder
    inputs: Inputs | None = None
    """What must never be written to."""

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
                if not self.check_format(pipeline) and not self.folder.list("_meta"):
                    self.refuse_foreign_files(steps)
                self._take_lock(stack, on_wait)
                self.folder.clear(TEMPORARY)
                self.check_format(pipeline)
                if self._is_old():
                    if self.catalog().inputs:
                        migrations.rewrite(self)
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

    def refuse_foreign_files(self, steps: Collection[str]) -> None:
        """For steps that are new to the output."""
        for subfolder in (f"{above}{step}" for step in steps for above in ("", "export/", "_removed/")):
            if self.folder.list(subfolder):
                raise UsageError(
                    f"{self.folder.locate(subfolder)} holds files that dpk-assets did not write. "
                    "Move them, or choose another output folder or step name."
                )

    def _is_old(self) -> bool:
        return self.load_json(FORMAT_FILE).get("format") != FORMAT

    def catalog(self) -> Catalog:
        """It alone knows the inputs' numbers, on which `doc_id` rests, so it is never made anew."""
        catalog = self.load(CATALOG_FILE, Catalog)
        if catalog and catalog.revision:
            return catalog
        found = self.folder.stat(CATALOG_FILE)
        if found or self.folder.list(MANIFESTS) or self.folder.stat(FILES_FILE):
            raise UsageError(
                f"{self.folder.locate(CATALOG_FILE)} is {'damaged' if found else 'missing'}, and without it "
                "documents would get other ids. Restore it from a backup, or build into a new output folder."
            )
        return Catalog()

    def load(self, path: str, kind: type[Record]) -> Record | None:
        """A record, or None if it is missing or damaged."""
        with suppress(ValidationError):
            return kind.model_validate(content) if (content := self.load_json(path)) else None
        return None

    def load_json(self, path: str) -> dict[str, Any]:
        """In today's format. Empty if it is missing or damaged."""
        with suppress(
            FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError
        ):
            content = {**json.loads(self.folder.read(path))}
            upgrade = migrations.RECORDS.get(path)
            return upgrade(content, self.load_json) if upgrade and self._is_old() else content
        return {}

    def save(self, path: str, record: BaseModel) -> None:
        self.save_text(path, record.model_dump_json(exclude_defaults=True))

    def save_json(self, path: str, content: object) -> None:
        self.save_text(path, json.dumps(content))

    def save_text(self, path: str, text: str) -> None:
        with self.folder.staging(TEMPORARY) as staged:
            staged.write_text(text, "utf-8")
            self.folder.publish(staged, path)

    def noted_files(self) -> set[str]:
        """The files that runs have made: a second record, for when manifests are lost."""
        return set(self.load_json(FILES_FILE).get("files", []))

    def note_files(self, locations: Iterable[str]) -> None:
        self.save_json(FILES_FILE, {"files": sorted(locations)})

    def delete(self, locations: Collection[str]) -> None:
        """Files as `Manifest.locations` names them."""
        inside = {path for path in locations if not path.startswith("/") and "://" not in path}
        self.folder.delete(inside)
        self.folder.prune(inside)
        for location in {*locations} - inside:
            self.spare_input(location)
            folder, name = split_file(location)
            folder.delete([name])

    def spare_input(self, location: str) -> None:
        if self.inputs and self.inputs.covers(location):
            raise UsageError(
                f"The export {location} would overwrite or join the input {self.inputs.location}. "
                "Change its path, or pass -o."
            )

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
        self.save(_manifest_path(unit), manifest)

    def folder_of(self, manifest: Manifest) -> Folder:
        return open_folder(manifest.folder) if manifest.folder else self.folder

    def discard(self, unit: Unit, manifest: Manifest, *, everywhere: bool = False) -> None:
        """Files in another folder were delivered to the user, and as a rule outlive their step."""
        self.delete(manifest.locations() if everywhere or not manifest.folder else [])
        self.delete([reads_path(unit)] if manifest.reads_digest else [])
        self.delete([_manifest_path(unit)])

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
        old, checksums = store.manifest(unit), checksums or self.checksums()
        manifest.folder = self._elsewhere
        folder = store.folder_of(manifest)
        new = self._staged.keys() - (old.files.keys() if old.folder == self._elsewhere else ())
        for path in sorted(self._staged) if self._elsewhere else ():
            store.spare_input(folder.locate(path))
        for path in sorted(new):
            # An earlier output may have delivered the very same file, and then nothing is lost.
            if folder.stat(path) and not (self._elsewhere and _holds(folder, path, checksums[path])):
                raise UsageError(
                    f"{folder.locate(path)} is in the way: you made it, or another shard did. "
                    "A run replaces only its own files."
                )
        if old.folder != self._elsewhere:
            store.delete([] if old.folder else old.locations())
            old = Manifest()
        if new:
            # Claim new names first, so that a crash leaves no file that nobody may delete.
            claims = dict.fromkeys([*old.files, *self._staged], StoredFile())
            store.save_manifest(unit, Manifest(files=claims, folder=self._elsewhere))
        for path, file_checksum in checksums.items():
            info = folder.publish(self._staged[path], path)
            manifest.files[path] = StoredFile(size=info.size, stamp=info.stamp, checksum=file_checksum)
        folder.delete(old.files.keys() - manifest.files.keys())
        store.save_manifest(unit, manifest)
        return manifest


def _holds(folder: Folder, path: str, content_checksum: str) -> bool:
    with folder.open(path) as file:
        return checksum(file) == content_checksum
