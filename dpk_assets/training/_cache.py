"""The folder of downloads and mapped tables. It holds the current version of each location, and no other.

locations/<digest of the location>/record.json   the location, and its stamp when it was last read
locations/<digest of the location>/<version>/    the files made from it
"""

import hashlib
import json
import os
import re
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

RECORD = "record.json"

# Held until the process ends.
_leases: dict[Path, BaseFileLock] = {}


def text_digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


@contextmanager
def current_version(cache: Path, location: str, stamp: str, version: str) -> Iterator[Path]:
    """The folder for this version. The trainer's other ranks wait until it is filled."""
    entry = cache / "locations" / text_digest(location)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        (folder := entry / version).mkdir(parents=True, exist_ok=True)
        with completed(entry / RECORD) as part:
            part.write_text(json.dumps([_public(location), stamp]))
        _lease(folder)
        _drop_versions(entry, keep=folder)
        yield folder


def sweep(cache: Path, is_outdated: Callable[[str, str], bool]) -> None:
    """Drops what was made from locations that have changed or gone, given each one and its stamp."""
    for record in cache.glob(f"locations/*/{RECORD}"):
        # What another process is writing is current, and another user's files are theirs to remove.
        lock = FileLock(record.parent.with_suffix(".lock"), timeout=0)
        with suppress(Timeout, PermissionError, FileNotFoundError), lock:
            if _is_void(record, is_outdated) and _drop_versions(record.parent):
                shutil.rmtree(record.parent)
    # An earlier layout did not record where its files came from.
    for path in [*cache.glob("copies/*"), *cache.glob("tables/*.arrow")]:
        if re.fullmatch(r"[0-9a-f]{64}", path.stem):
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def completed(path: Path) -> Iterator[Path]:
    """A name to write under, so that a crash never leaves half a file."""
    part = path.with_name(f".{uuid4().hex}.part")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _public(location: str) -> str:
    """A URL with a password or a signature is not written down, so only a reader of it renews its copy."""
    return "://" if "://" in location and re.search("[?@]", location) else location


def _is_void(record: Path, is_outdated: Callable[[str, str], bool]) -> bool:
    try:
        location, stamp = json.loads(record.read_text())
    except ValueError:
        return True
    return is_outdated(location, stamp)


def _lease(folder: Path) -> None:
    path = folder / f"{socket.gethostname()}@{os.getpid()}.lease"
    if path not in _leases or not path.exists():
        _leases[path] = FileLock(path, thread_local=False)
        _leases[path].acquire()


def _drop_versions(entry: Path, keep: Path | None = None) -> bool:
    """Whether all of them could go."""
    old = [folder for folder in entry.iterdir() if folder.is_dir() and folder != keep]
    free = [folder for folder in old if not any(map(_is_held_elsewhere, folder.glob("*.lease")))]
    for folder in free:
        for lease in folder.glob("*.lease"):
            if held := _leases.pop(lease, None):
                held.release()
        shutil.rmtree(folder, ignore_errors=True)
    return free == old


def _is_held_elsewhere(lease: Path) -> bool:
    """A deleted file stays mapped on the machine that deletes it, but not on others that share the disk."""
    if lease.name.rpartition("@")[0] == socket.gethostname():
        return False
    try:
        with FileLock(lease, timeout=0):
            return False
    except Timeout:
        return True
