"""How a unit's results get into the output whole or not at all."""

from contextlib import ExitStack
from pathlib import Path

from resources.digests import checksum, digest
from resources.storage import Folder
from resources.store.layout import TEMPORARY
from resources.store.manifest import Manifest, StoredFile, Unit
from resources.store.store import Store, holds
from transforms.errors import UsageError


class Transaction(ExitStack):
    """Stages one unit's files, then puts them in place and writes the manifest last."""

    def __init__(self, store: Store, unit: Unit, elsewhere: str | None = None) -> None:
        super().__init__()
        self._store, self._unit, self._elsewhere = store, unit, elsewhere
        self.staged: dict[str, Path] = {}
        self.earlier: Manifest | None = None
        """An intact result that stays, with nothing written, if the new files are the same."""

    def create(self, path: str) -> Path:
        """A local path at which to write what will be the store's file `path`."""
        if path not in self.staged:
            self.staged[path] = self.enter_context(self._store.folder.staging(TEMPORARY))
        return self.staged[path]

    def commit(self, manifest: Manifest) -> Manifest:
        store, unit = self._store, self._unit
        checksums = {path: file_checksum(at) for path, at in self.staged.items()}
        if self.earlier and self.earlier.checksums() == checksums:
            return self.earlier
        old = store.manifest(unit)
        manifest.digest = manifest.digest or digest(checksums)
        manifest.folder = self._elsewhere
        folder = store.folder_of(manifest)
        old.files = {path: file for path, file in old.files.items() if store.may_replace(old, path)}
        new = self.staged.keys() - (old.files.keys() if old.folder == self._elsewhere else ())
        for path in sorted(self.staged) if self._elsewhere else ():
            store.spare_input(folder.locate(path))
        for path in sorted(new):
            # An earlier output may have delivered the very same file, and then nothing is lost.
            if folder.stat(path) and not (self._elsewhere and holds(folder, path, checksums[path])):
                raise UsageError(
                    f"{folder.locate(path)} is in the way: you made it, or another shard did. "
                    "A run replaces only its own files."
                )
        if old.folder != self._elsewhere:
            store.delete([] if old.folder else old.locations())
            old = Manifest()
        if new or self._elsewhere:
            # Claim new names first, so that a crash leaves no file that nobody may delete.
            claims = dict.fromkeys([*old.files, *self.staged], StoredFile())
            store.save_manifest(unit, Manifest(files=claims, folder=self._elsewhere))
        for path, staged in self.staged.items():
            manifest.files[path] = publish(folder, staged, path, checksums[path])
        folder.delete(old.files.keys() - manifest.files.keys())
        store.save_manifest(unit, manifest)
        return manifest


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def publish(folder: Folder, staged: Path, path: str, content_checksum: str) -> StoredFile:
    info = folder.publish(staged, path)
    return StoredFile(size=info.size, stamp=info.stamp, checksum=content_checksum)
