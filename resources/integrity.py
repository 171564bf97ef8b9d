"""Finds finished work whose files, or the outside files that it read, are not as it left them."""

import errno
from collections.abc import Mapping
from posixpath import dirname, join

from resources.digests import checksum
from resources.manifest import Manifest, StoredFile, Unit
from resources.storage import FileInfo, Folder, split_file
from resources.store import Store


def outside_location(inputs: Folder, path: str, source: str) -> str:
    """Where a path leads that a document of the input `source` names. Raises OSError for a foreign URL."""
    if "://" not in path:
        return path if path.startswith("/") else inputs.locate(join(dirname(source), path))
    if not path.startswith("s3://"):
        raise FileNotFoundError(errno.ENOENT, "Only local paths and s3:// are opened", path)
    return path


def outside_stamp(location: str) -> str | None:
    folder, name = split_file(location)
    try:
        info = folder.stat(name)
    except (PermissionError, ValueError):
        return None
    return info.stamp if info else None


def find_damage(store: Store, manifests: Mapping[Unit, Manifest], *, writer: bool) -> dict[Unit, str]:
    """Units with a missing or altered file. Only a file whose stamp has changed is read."""
    listing: dict[str, FileInfo] = {}
    for subfolder in {dirname(path) for m in manifests.values() if not m.folder for path in m.files} - {""}:
        listing |= store.folder.list(subfolder)
    damage = {}
    for unit, manifest in manifests.items():
        folder, restamped = store.folder_of(manifest), False
        for path, stored in manifest.files.items():
            info = (None if manifest.folder else listing.get(path)) or folder.stat(path)
            if info is None or not _is_intact(folder, path, info, stored):
                damage[unit] = f"{path} is {'damaged' if info else 'missing'}"
                break
            restamped |= stored.stamp != info.stamp
            stored.stamp = info.stamp
        if restamped and writer and unit not in damage:
            store.save_manifest(unit, manifest)
    return damage


def _is_intact(folder: Folder, path: str, info: FileInfo, stored: StoredFile) -> bool:
    if info.stamp == stored.stamp:
        return True
    if info.size != stored.size:
        return False
    with folder.open(path) as file:
        return checksum(file) == stored.checksum


def find_changed_reads(manifests: Mapping[Unit, Manifest], inputs: Folder) -> dict[Unit, str]:
    locations = list({location for manifest in manifests.values() for location in manifest.reads})
    stamps = dict(zip(locations, inputs.each(outside_stamp, locations), strict=True))
    return {
        unit: f"{location} changed"
        for unit, manifest in manifests.items()
        for location, stamp in manifest.reads.items()
        if stamps[location] != stamp
    }
