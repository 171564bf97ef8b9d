"""A repository on the Hugging Face Hub, at one revision. It can only be read."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from huggingface_hub import HfFileSystem

from resources.storage.folder import FileInfo, Folder, Item, Result
from transforms.errors import UsageError, first_line

READ_BYTES = 8 << 20


def check_pinned(location: str) -> None:
    if not re.fullmatch(r"hf://(datasets/)?[\w.-]+/[\w.-]+@(?!main(/|$))[^/]+(/.*)?", location):
        raise UsageError(
            f"{location} must look like hf://datasets/OWNER/NAME@REVISION/PATH. The revision is a commit's "
            "hash or a tag, not `main`, so that the dataset cannot change under a run."
        )


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # The HTTP library's own, and the client's for a wrong name.
        raise OSError(first_line(error)) from error


class HubFolder(Folder):
    def _info(self, path: str) -> dict[str, Any] | None:
        with _as_os_errors():
            try:
                return dict(HfFileSystem().info(self.locate(path).rstrip("/"), expand_info=False))
            except FileNotFoundError:
                return None

    def exists(self) -> bool:
        return (self._info("") or {}).get("type") == "directory"

    def list(self, prefix: str = "") -> dict[str, FileInfo]:
        with _as_os_errors():
            hub = HfFileSystem()
            root = hub.resolve_path(self.url).unresolve().rstrip("/") + "/"
            found: Any = hub.find(self.locate(prefix).rstrip("/"), detail=True, refresh=True)
        return {name.removeprefix(root): _file_info(info) for name, info in found.items()}

    def stat(self, path: str) -> FileInfo | None:
        info = self._info(path)
        return _file_info(info) if info and info["type"] == "file" else None

    def open(self, path: str) -> BinaryIO:
        with _as_os_errors():
            return BufferedReader(_Stream(HfFileSystem().open(self.locate(path), block_size=READ_BYTES)))

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(function, items))

    def _refuse(self) -> NoReturn:
        raise UsageError(f"{self.url} can only be read. Write to a folder, and upload that with `hf upload`.")

    def staging(self, near: str) -> AbstractContextManager[Path]:
        self._refuse()

    def publish(self, staged: Path, path: str, *, durable: bool = True) -> FileInfo:
        self._refuse()

    def delete(self, paths: Iterable[str]) -> None:
        self._refuse()

    def lock(self, path: str) -> AbstractContextManager[None]:
        self._refuse()


class _Stream(RawIOBase):
    """A failing network must reach readers as an OSError, or they would take the file for damaged."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors():
            return int(self._file.readinto(buffer))


def _file_info(info: dict[str, Any]) -> FileInfo:
    return FileInfo(info["size"], info["blob_id"])
