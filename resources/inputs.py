"""The files that a pipeline reads: a folder, one file or a glob."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from resources.storage import FileInfo, Folder, open_folder, split_file
from transforms.errors import UsageError
from transforms.source import Source


@dataclass(frozen=True)
class Listing:
    inputs: dict[str, FileInfo]
    passed_over: list[str]
    unread: dict[str, str]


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
        choice = source.choose(sorted(files))
        inputs = {path: files[path] for path in sorted(choice.inputs)}
        passed_over = sorted(files.keys() - inputs.keys() - choice.unread.keys())
        if not inputs:
            for path, cause in choice.unread.items():
                raise UsageError(f"Cannot read the input {_printable(path)}: {cause}")
            found = f", only {len(files)} other file(s) such as {passed_over[0]}" if files else ""
            raise UsageError(f"The input {self.location} holds nothing that the first step reads{found}.")
        for path, info in inputs.items():
            if path != _printable(path):
                raise UsageError(f"The name of the input {_printable(path)} is not UTF-8. Rename it.")
            if info.stamp == "broken link":
                raise UsageError(f"The input {self.folder.locate(path)} is a link to nothing.")
        return Listing(inputs, [_printable(path) for path in passed_over], dict(choice.unread))

    def _files(self) -> dict[str, FileInfo]:
        folder, pattern = self._place
        if pattern is None:
            if f"{self.output}/".startswith(folder.locate("")):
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


def _printable(path: str) -> str:
    return path.encode("utf-8", "backslashreplace").decode()


def _matches(path: list[str], pattern: list[str]) -> bool:
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(path, pattern[1:]) or _matches(path[1:], pattern)
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
