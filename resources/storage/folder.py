"""The few file operations that the store needs."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


DEAD_LINK = "a link to nothing"
"""The stamp of one. It may lead to a disk that is not mounted."""
LINK = "a link"
"""The stamp of one that was not followed."""


def partial_name(name: str) -> str:
    """What a file is called while it is copied in from another disk."""
    return f".{name}.partial"


class Locked(Exception):
    """Another writer holds the lock."""


@dataclass(frozen=True)
class FileInfo:
    size: int
    stamp: str
    """Changes whenever the content does, and sometimes when it does not."""
    folder: str | None = None
    """For an input that is a folder, its path."""


@dataclass(frozen=True)
class Folder(ABC):
    """Paths are POSIX and relative to `url`. Failures are OSErrors. It pickles as its address alone."""

    url: str

    def locate(self, path: str) -> str:
        return f"{self.url.rstrip('/')}/{path}"

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def list(self, prefix: str = "") -> dict[str, FileInfo]:
        """All files below the subfolder `prefix`, which may be missing, by their whole path."""

    def list_unfollowed(self, prefix: str = "") -> dict[str, FileInfo]:
        """As `list`, but a symbolic link is an entry of its own."""
        return self.list(prefix)

    def follow(self, link: str) -> dict[str, FileInfo]:
        """What such an entry stands for: a file, or a folder's `list_unfollowed`."""
        return {}

    def mounts(self, paths: Iterable[str]) -> Set[str]:
        """Those of the subfolders that lie on another disk than the folder above them."""
        return set()

    def is_hollow(self, path: str) -> bool:
        """Whether this is a subfolder with nothing in it."""
        return False

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None: ...

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """A stream that can seek."""

    def open_arrow(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(self.open(path), "r")

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    @abstractmethod
    def staging(self, near: str) -> AbstractContextManager[Path]:
        """A local path at which to write a file to publish. A local store puts it in its subfolder `near`."""

    @abstractmethod
    def publish(self, staged: Path, path: str, *, durable: bool = True) -> FileInfo:
        """Put a finished local file in place at one stroke. If `durable`, it survives a power cut."""

    def copy(self, path: str, target: str, near: str) -> None:
        """Publish a file under a second name."""
        with self.staging(near) as staged:
            with self.open(path) as source, staged.open("wb") as sink:
                shutil.copyfileobj(source, sink)
            self.publish(staged, target)

    @abstractmethod
    def delete(self, paths: Iterable[str]) -> None:
        """Delete these files, which may be missing."""

    def prune(self, paths: Iterable[str]) -> None:  # noqa: B027 (an object store has no folders)
        """Remove the subfolders that these deleted files have left empty."""

    def clear(self, prefix: str) -> None:
        """Delete everything below a subfolder."""
        self.delete(self.list(prefix))

    @abstractmethod
    def lock(self, path: str) -> AbstractContextManager[None]:
        """Exclude other writers, or raise Locked. The lock of a dead process does not count."""

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        """`map` for many small operations on this folder: concurrent where latency dominates."""
        return map(function, items)
