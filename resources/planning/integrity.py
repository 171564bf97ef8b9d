"""Finds finished work whose files, or the outside files that it read, are not as it left them."""

import errno
from collections.abc import Mapping
from posixpath import dirname, join

from resources.digests import checksum, digest
from resources.storage import FileInfo, Folder, split_file
from resources.storage.inputs import InputFolders
from resources.store.layout import reads_path
from resources.store.manifest import Manifest, StoredFile, Unit
from resources.store.store import Store


def outside_path(path: str, source: str) -> str:
    """A path that a document of the input `source` names, as seen from the input folder."""
    if "://" in path and not path.startswith("s3://"):
        raise FileNotFoundError(errno.ENOENT, "Only local paths and s3:// are opened", path)
    return path if "://" in path else join(dirname(source), path)


def outside_location(inputs: InputFolders, path: str, source: str = "") -> str:
    """Where such a path leads. Raises OSError for a foreign URL."""
    path = outside_path(path, source)
    return path if path.startswith(("/", "s3://")) else inputs.locate(path)


def outside_stamp(location: str) -> str | None:
    folder, name = split_file(location)
    try:
        info = folder.stat(name)
    except (PermissionError, ValueError):
        return None
    return info.stamp if info else None


def find_damage(
    store: Store, manifests: Mapping[Unit, Manifest], *, thorough: bool, writer: bool
) -> dict[Unit, str]:
    """Units with a missing or altered file. Only a thorough search reads a file, if its stamp has changed."""
    listing: dict[str, FileInfo] = {}
    for subfolder in {dirname(path) for m in manifests.values() if not m.folder for path in m.files} - {""}:
        listing |= store.folder.list(subfolder)
    damage = {}
    for unit, manifest in manifests.items():
        if manifest.folder and not thorough:
            continue
        folder, restamped = store.folder_of(manifest), False
        for path, stored in manifest.files.items():
            info = (None if manifest.folder else listing.get(path)) or folder.stat(path)
            if (
                info is None
                or info.size != stored.size
                or (thorough and _differs(folder, path, info, stored))
            ):
                damage[unit] = f"{path} is {'damaged' if info else 'missing'}"
                break
            restamped |= stored.stamp != info.stamp
            stored.stamp = info.stamp
        if restamped and writer and unit not in damage:
            store.save_manifest(unit, manifest)
    return damage


def _differs(folder: Folder, path: str, info: FileInfo, stored: StoredFile) -> bool:
    if info.stamp == stored.stamp:
        return False
    with folder.open(path) as file:
        return checksum(file) != stored.checksum


class OutsideFiles:
    """Checks the files that units opened, a unit at a time. Steps that opened the same share a check."""

    def __init__(self, store: Store, inputs: InputFolders | None) -> None:
        self._store, self._inputs = store, inputs
        self._verdicts: dict[str, str | None] = {"": None}

    def change(self, unit: Unit, manifest: Manifest) -> str | None:
        if (inputs := self._inputs) and manifest.reads_digest not in self._verdicts:
            stamps = self._store.load_json(reads_path(unit))
            if digest(stamps) != manifest.reads_digest:
                return "the list of the files that it read is lost"
            now = inputs.each(lambda path: outside_stamp(outside_location(inputs, path)), stamps)
            changed = (
                f"{path} changed" for path, stamp in zip(stamps, now, strict=True) if stamp != stamps[path]
            )
            self._verdicts[manifest.reads_digest] = next(changed, None)
        return self._verdicts.get(manifest.reads_digest)

    def trust(self, manifest: Manifest) -> None:
        self._verdicts[manifest.reads_digest] = None
