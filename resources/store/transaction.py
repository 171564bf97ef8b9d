"""How a unit's results get into the output whole or not at all."""

from contextlib import ExitStack
from pathlib import Path

from resources.digests import checksum
from resources.storage import Folder
from resources.store.layout import TEMPORARY
from resources.store.manifest import Manifest, StoredFile, Unit
from resources.store.store import Store
from transforms.errors import UsageError


class Transaction(ExitStack):
    """Stages one unit's files, then puts them in place and writes the manifest last."""

    def __init__(self, store: Store, unit: Unit, elsewhere: str | None = None) -> None:
        super().__init__()
        self._store, self._unit, self._elsewhere = store, unit, elsewhere
        self._staged: dict[str, Path] = {}

    def create(self, path: str) -> Path:
        """A local path at which to write what will be the store's file `path`."""
        if path not in self._staged:
            self._staged[path] = self.enter_context(self._store.folder.staging(TEMPORARY))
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
