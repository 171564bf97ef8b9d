"""The files that a pipeline reads: a folder, one file or a glob."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import dirname

from resources.storage import FileInfo, Folder, open_folder, split_file
from resources.storage.folder import DEAD_LINK
from transforms.errors import UsageError
from transforms.source import Source


@dataclass(frozen=True)
class Listing:
    inputs: dict[str, FileInfo]
    passed_over: list[str]
    unread: dict[str, str]
    """Files that seem to hold data, and why each is not an input."""
    dead_links: list[str]
    mounts: list[str]


@dataclass(frozen=True)
class Inputs:
    location: str
    output: str

    @property
    def folder(self) -> Folder:
        """What `dpk_source` is relative to."""
        return self._place[0]

    @cached_property
    def _place(self) -> tuple[Folder, str | None]:
        """The folder, and the file name or pattern within it. A real name wins over a pattern."""
        if (whole := open_folder(self.location)).exists():
            return whole, None
        parent, name = split_file(self.location)
        wildcard = re.search(r"[*?[]", self.location)
        if not wildcard or parent.exists():
            return parent, name
        base, _, _ = self.location[: wildcard.start()].rpartition("/")
        return open_folder(base or "/"), self.location[len(base) + 1 :]

    def list(self, source: Source) -> Listing:
        """Raises UsageError rather than report no inputs, which would delete the whole dataset."""
        try:
            files = self._files()
        except OSError as error:
            raise UsageError(f"Cannot read the input {self.location}: {error}") from error
        dead_links = sorted(path for path, info in files.items() if info.stamp == DEAD_LINK)
        choice = source.choose(sorted(files.keys() - dead_links))
        # Editors mark an open file with a hidden link to nothing.
        unread = {path: f"it is {DEAD_LINK}" for path in dead_links if "/." not in f"/{path}"}
        unread |= {
            path: "its name is not UTF-8. Rename it" for path in choice.inputs if path != _printable(path)
        }
        unread |= choice.unread
        inputs = {path: files[path] for path in sorted(choice.inputs) if path not in unread}
        passed_over = sorted(map(_printable, files.keys() - inputs.keys() - unread.keys()))
        unread = {_printable(path): _printable(cause) for path, cause in sorted(unread.items())}
        if not inputs:
            for path, cause in unread.items():
                raise UsageError(f"Cannot read the input {self.folder.locate(path)}: {cause}")
            found = f", only {len(files)} other file(s) such as {passed_over[0]}" if files else ""
            raise UsageError(f"The input {self.location} holds nothing that the first step reads{found}.")
        subfolders = {
            str(up) for path in {*map(dirname, inputs)} for up in PurePosixPath(path, "_").parents[:-1]
        }
        return Listing(inputs, passed_over, unread, dead_links, sorted(self.folder.mounts(subfolders)))

    def covers(self, location: str) -> bool:
        """Whether a file at this path or URL would be among the input's files."""
        folder, pattern = self._place
        if pattern and _real(location) == _real(folder.locate(pattern)):
            return True
        path = _below(folder.url, location)
        if path is None or pattern is None:
            return path is not None
        return _below(self.output, location) is None and _matches(path.split("/"), pattern.split("/"))

    def place_in_output(self) -> str | None:
        """The subfolder of the output that holds the input, if one does."""
        folder, pattern = self._place
        inside = _below(self.output, folder.locate(pattern or ""))
        return inside and inside.partition("/")[0]

    def _files(self) -> dict[str, FileInfo]:
        folder, pattern = self._place
        if pattern is None:
            if _below(folder.url, self.output) is not None:
                raise UsageError(f"The output {self.output} lies inside the input. Choose one beside it.")
            return folder.list()
        if info := folder.stat(pattern):
            return {pattern: info}
        if not re.search(r"[*?[]", pattern):
            raise UsageError(f"The input {self.location} does not exist.")
        return {
            path: info
            for path, info in folder.list().items()
            if _matches(path.split("/"), pattern.split("/"))
            and not folder.locate(path).startswith(f"{self.output}/")
        }


def _real(location: str) -> str:
    return location.rstrip("/") if "://" in location else os.path.realpath(location)


def _below(folder: str, location: str) -> str | None:
    start, whole = f"{_real(folder).rstrip('/')}/", f"{_real(location)}/"
    return whole.removeprefix(start).rstrip("/") if whole.startswith(start) else None


def _printable(path: str) -> str:
    return path.encode("utf-8", "backslashreplace").decode()


def _matches(path: list[str], pattern: list[str]) -> bool:
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(path, pattern[1:]) or _matches(path[1:], pattern)
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
