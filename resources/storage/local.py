"""A folder on a local or mounted disk."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import pyarrow as pa
from filelock import FileLock, Timeout

from resources.storage.folder import DEAD_LINK, LINK, FileInfo, Folder, Locked, partial_name


def _info(status: os.stat_result) -> FileInfo:
    # Copying tools restore the modification time; the change time cannot be set.
    return FileInfo(status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network disks cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


class LocalFolder(Folder):
    def exists(self) -> bool:
        return os.path.isdir(self.url)

    def list(self, prefix: str = "") -> dict[str, FileInfo]:
        if not os.path.isdir(self.locate(prefix)):
            return {}
        return dict(self._walk(f"{prefix}/" if prefix else "", frozenset()))

    def list_unfollowed(self, prefix: str = "") -> dict[str, FileInfo]:
        if not os.path.isdir(self.locate(prefix)):
            return {}
        return dict(self._walk(f"{prefix}/" if prefix else "", frozenset(), follow=False))

    def follow(self, link: str) -> dict[str, FileInfo]:
        if not os.path.exists(self.locate(link)):
            return {link: FileInfo(0, DEAD_LINK)}
        if info := self.stat(link):
            return {link: info}
        above = {os.path.realpath(self.locate(str(folder))) for folder in Path(link).parents}
        if os.path.isdir(self.locate(link)):
            return dict(self._walk(f"{link}/", frozenset(above), follow=False))
        return {}

    def _walk(
        self, prefix: str, above: frozenset[str], *, follow: bool = True
    ) -> Iterator[tuple[str, FileInfo]]:
        real = os.path.realpath(self.locate(prefix))
        if real in above:
            return
        for entry in list(os.scandir(real)):
            try:
                status = entry.stat(follow_symlinks=follow)
            except OSError as error:
                if entry.is_symlink():
                    yield prefix + entry.name, FileInfo(0, DEAD_LINK)
                elif error.errno != errno.ENOENT:
                    raise
                continue
            if stat.S_ISDIR(status.st_mode):
                yield from self._walk(f"{prefix}{entry.name}/", above | {real}, follow=follow)
            elif stat.S_ISLNK(status.st_mode):
                yield prefix + entry.name, FileInfo(0, LINK)
            elif stat.S_ISREG(status.st_mode):
                yield prefix + entry.name, _info(status)

    def mounts(self, paths: Iterable[str]) -> Set[str]:
        return {path for path in paths if os.path.ismount(os.path.realpath(self.locate(path)))}

    def is_hollow(self, path: str) -> bool:
        return os.path.isdir(self.locate(path)) and not os.listdir(self.locate(path))

    def stat(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(self.locate(path))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
                return None
            raise
        return _info(status) if stat.S_ISREG(status.st_mode) else None

    def open(self, path: str) -> BinaryIO:
        return open(self.locate(path), "rb")

    def open_arrow(self, path: str) -> pa.NativeFile:
        return pa.OSFile(self.locate(path))

    @contextmanager
    def staging(self, near: str) -> Iterator[Path]:
        staged = Path(self.url, near, uuid4().hex)
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield staged
        finally:
            staged.unlink(missing_ok=True)

    def publish(self, staged: Path, path: str, *, durable: bool = True) -> FileInfo:
        target = Path(self.url, path)
        new_folders = [*takewhile(lambda folder: not folder.exists(), target.parents)]
        target.parent.mkdir(parents=True, exist_ok=True)
        if staged.stat().st_dev != target.parent.stat().st_dev:
            staged = Path(shutil.copyfile(staged, target.with_name(partial_name(target.name))))
        if durable:
            _sync(staged)
        staged.replace(target)
        # A name lasts only once the folder that holds it is on the disk too.
        for named in [target, *new_folders] if durable else ():
            _sync(named.parent)
        return _info(target.stat())

    def copy(self, path: str, target: str, near: str) -> None:
        # Files are replaced, never changed, so two names can share the bytes.
        with suppress(OSError), self.staging(near) as staged:
            staged.hardlink_to(self.locate(path))
            self.publish(staged, target)
            return
        super().copy(path, target, near)

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            Path(self.url, path).unlink(missing_ok=True)

    def prune(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(OSError):
                for parent in Path(path).parents[:-1]:
                    Path(self.url, parent).rmdir()

    def clear(self, prefix: str) -> None:
        shutil.rmtree(self.locate(prefix), ignore_errors=True)

    @contextmanager
    def lock(self, path: str) -> Iterator[None]:
        lock = FileLock(self.locate(path), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Locked from None
        try:
            yield
        finally:
            lock.release()
