"""The output folder: its format, its one writer, and its records."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from resources.digests import checksum
from resources.storage import Folder, open_folder, split_file
from resources.storage.folder import Locked, partial_name
from resources.store import layout
from resources.store.catalog import CATALOG_FILE, Catalog
from resources.store.manifest import Manifest, Stage, Unit, lies_elsewhere
from resources.store.migrations import RECORDS, rewrite, upgraded
from transforms.errors import UsageError

FORMAT = 3

Record = TypeVar("Record", bound=BaseModel)


class OutputBusy(UsageError):
    """Another run is writing to the output."""


class _Format(BaseModel):
    format: int
    pipeline: str = ""


@dataclass(frozen=True)
class Store:
    folder: Folder
    is_input: Callable[[str], bool] | None = None
    """Tells the paths and URLs that must never be written to."""

    def check_format(self, pipeline: str | None = None) -> bool:
        """Whether this is an output already. Refuses one of a newer format or of another pipeline."""
        found = self.load(layout.FORMAT_FILE, _Format)
        if found and found.format > FORMAT:
            raise UsageError(
                f"{self.folder.url} has format {found.format}, but this dpk-assets knows only "
                f"format {FORMAT}. Upgrade dpk-assets."
            )
        if found and pipeline not in (None, found.pipeline):
            raise UsageError(
                f"{self.folder.url} belongs to the pipeline '{found.pipeline}', not '{pipeline}'. "
                f"Choose another output folder, or put `name: {found.pipeline}` into the recipe."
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
                self.folder.clear(layout.TEMPORARY)
                self.check_format(pipeline)
                if (found := self._format()) != FORMAT:
                    if self.catalog().inputs:
                        rewrite(self, found)
                    self.save(layout.FORMAT_FILE, _Format(format=FORMAT, pipeline=pipeline))
            except OSError as error:
                raise UsageError(f"Cannot write to the output {self.folder.url}: {error}") from error
            stack.callback(self.folder.clear, layout.TEMPORARY)
            yield

    def _take_lock(self, stack: ExitStack, on_wait: Callable[[], None] | None) -> None:
        announced = False
        while True:
            try:
                return stack.enter_context(self.folder.lock(layout.LOCK_FILE))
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

    def _format(self) -> int:
        return int(self.load_json(layout.FORMAT_FILE).get("format", 1))

    def catalog(self) -> Catalog:
        """It alone knows the inputs' numbers, on which `doc_id` rests, so it is never made anew."""
        catalog = self.load(CATALOG_FILE, Catalog)
        if catalog and catalog.revision:
            return catalog
        found = self.folder.stat(CATALOG_FILE)
        if found or self.folder.list(layout.MANIFESTS) or self.folder.stat(layout.FILES_FILE):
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
            return upgraded(path, content, self._format(), self) if path in RECORDS else content
        return {}

    def save(self, path: str, record: BaseModel) -> None:
        self.save_text(path, record.model_dump_json(exclude_defaults=True))

    def save_json(self, path: str, content: object) -> None:
        self.save_text(path, json.dumps(content))

    def save_text(self, path: str, text: str) -> None:
        with self.folder.staging(layout.TEMPORARY) as staged:
            staged.write_text(text, "utf-8")
            self.folder.publish(staged, path)

    def noted_files(self) -> set[str]:
        """The files that runs have made: a second record, for when manifests are lost."""
        return set(self.load_json(layout.FILES_FILE).get("files", []))

    def note_files(self, locations: Iterable[str]) -> None:
        self.save_json(layout.FILES_FILE, {"files": sorted(locations)})

    def delete(self, locations: Collection[str]) -> None:
        """Files as `Manifest.locations` names them."""
        inside = {path for path in locations if not lies_elsewhere(path)}
        self.folder.delete(inside)
        self.folder.prune(inside)
        for location in {*locations} - inside:
            self.spare_input(location)
            folder, name = split_file(location)
            folder.delete([name, partial_name(name)])

    def spare_input(self, location: str) -> None:
        if self.is_input and self.is_input(location):
            raise UsageError(
                f"The export {location} would overwrite or join the input. Change its path, or pass -o."
            )

    def manifests(self) -> dict[Unit, Manifest]:
        paths = [PurePosixPath(path) for path in self.folder.list(layout.MANIFESTS) if path.endswith(".json")]
        units = [
            Unit(path.parts[2], Stage(path.parts[3]), path.stem)
            for path in paths
            if len(path.parts) == 5 and path.parts[3] in list(Stage)
        ]
        return dict(zip(units, self.folder.each(self.manifest, units), strict=True))

    def manifest(self, unit: Unit) -> Manifest:
        return self.load(layout.manifest_path(unit), Manifest) or Manifest()

    def save_manifest(self, unit: Unit, manifest: Manifest) -> None:
        self.save(layout.manifest_path(unit), manifest)

    def folder_of(self, manifest: Manifest) -> Folder:
        return open_folder(manifest.folder) if manifest.folder else self.folder

    def may_replace(self, manifest: Manifest, path: str) -> bool:
        """A file in the output is mended if it was altered. One in another folder is then someone else's."""
        written, folder = manifest.files[path].checksum, self.folder_of(manifest)
        return not (manifest.folder and written and folder.stat(path)) or holds(folder, path, written)

    def discard(self, unit: Unit, manifest: Manifest, *, everywhere: bool = False) -> None:
        """Files in another folder were delivered to the user, and as a rule outlive their step."""
        files = (
            zip(manifest.files, manifest.locations(), strict=True)
            if everywhere or not manifest.folder
            else ()
        )
        self.delete([location for path, location in files if self.may_replace(manifest, path)])
        self.delete([layout.reads_path(unit)] if manifest.reads_digest else [])
        self.delete([layout.manifest_path(unit)])


def holds(folder: Folder, path: str, content_checksum: str) -> bool:
    with folder.open(path) as file:
        return checksum(file) == content_checksum
