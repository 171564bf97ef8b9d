"""The files that a pipeline reads: a folder, one file or a glob."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import basename, dirname

from resources.inputs.folders import folder_info
from resources.storage import FileInfo, Folder, open_folder, split_file
from resources.storage.folder import DEAD_LINK, LINK
from transforms.errors import UsageError
from transforms.source import Choice, Source

TRIAL_SUFFIX = ".trial"
"""A trial's output lies beside the full one, with this after its name."""
_PART_OF_FOLDER = (
    "a folder is read as a whole, but the input names only some of its files. Name the folder itself"
)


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
    name: str = ""
    limit: int | None = None
    """For a trial, about the most documents to read."""

    @property
    def folder(self) -> Folder:
        """What `dpk_source` is relative to, after the name."""
        return self._place[0]

    @cached_property
    def _place(self) -> tuple[Folder, str | None]:
        """The folder, and the file name or pattern within it. A real name wins over a pattern."""
        if (whole := open_folder(self.location)).exists():
            return whole, None
        if re.fullmatch(r"hf://[^@]+@[^/]+", self.location):
            raise UsageError(f"The Hub has no {self.location}, or it needs a login: `hf auth login`.")
        parent, name = split_file(self.location)
        wildcard = re.search(r"[*?[]", self.location)
        if not wildcard or parent.exists():
            return parent, name
        base, _, _ = self.location[: wildcard.start()].rpartition("/")
        return open_folder(base or "/"), self.location[len(base) + 1 :]

    def list(self, source: Source) -> Listing:
        """Raises UsageError rather than report no inputs, which would delete the whole dataset."""
        try:
            files, choice, folders = self._survey(source)
        except OSError as error:
            raise UsageError(f"Cannot read the input {self.location}: {error}") from error
        dead_links = sorted(path for path, info in files.items() if info.stamp == DEAD_LINK)
        files |= {name: info for name, info in folders.items() if info}
        chosen = [*choice.inputs, *folders]
        # Editors mark an open file with a hidden link to nothing.
        unread = {path: f"it is {DEAD_LINK}" for path in dead_links if "/." not in f"/{path}"}
        unread |= {path: "its name is not UTF-8. Rename it" for path in chosen if path != _printable(path)}
        unread |= {name: _PART_OF_FOLDER for name, info in folders.items() if not info}
        unread |= choice.unread
        inputs = {path: files[path] for path in sorted(chosen) if path not in unread}
        passed_over = sorted(map(_printable, files.keys() - inputs.keys() - unread.keys()))
        unread = {_printable(path): _printable(cause) for path, cause in sorted(unread.items())}
        if not inputs:
            for path, cause in unread.items():
                place = self.location if "" in choice.folders else self.folder.locate(path)
                raise UsageError(f"Cannot read the input {place}: {cause}")
            found = f", only {len(files)} other file(s) such as {passed_over[0]}" if files else ""
            raise UsageError(f"The input {self.location} holds nothing that the first step reads{found}.")
        holders = {dirname(path) if info.folder is None else info.folder for path, info in inputs.items()}
        subfolders = {str(up) for path in holders for up in PurePosixPath(path, "_").parents[:-1]}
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

    def _survey(self, source: Source) -> tuple[dict[str, FileInfo], Choice, dict[str, FileInfo | None]]:
        """The loose files, and the folders that are inputs. One that is only partly named has no info."""
        folder, pattern = self._place
        if pattern is None and _below(folder.url, self.output) is not None:
            raise UsageError(f"The output {self.output} lies inside the input. Choose one beside it.")
        if pattern is not None and (info := folder.stat(pattern)):
            choice = source.choose([pattern])
            return {pattern: info}, choice, dict.fromkeys(map(self._name_of, choice.folders))
        if pattern is not None and not re.search(r"[*?[]", pattern):
            raise UsageError(f"The input {self.location} does not exist.")
        files, followed = folder.list_unfollowed(), set[str]()
        # A link within a folder that is one input may lead anywhere, so those are never followed.
        links = [path for path, info in files.items() if info.stamp == LINK and "/" not in path]
        while True:
            for link in links:
                del files[link]
                files |= folder.follow(link)
                followed.add(link)
            named = self._named(files, with_folders=True)
            choice = source.choose(sorted(path for path in named if files[path].stamp != DEAD_LINK))
            inside, loose = _split(files, choice.folders)
            if not (links := [path for path, info in loose.items() if info.stamp == LINK]):
                break
        # A pattern that matches a folder names its files only where that folder is one input.
        loose = {path: loose[path] for path in self._named(loose, with_folders=False)}
        if len(kept := named & {*loose, *(path for found in inside.values() for path in found)}) < len(named):
            again = source.choose(sorted(path for path in kept if files[path].stamp != DEAD_LINK))
            inputs = [path for path in again.inputs if path in loose]
            choice = Choice(inputs, {p: why for p, why in again.unread.items() if p in loose}, choice.folders)
        relisted = {above for link in followed for above in _folders_above(link)}
        folders = {
            self._name_of(path): (
                folder_info(path, folder.list_unfollowed(path) if path in relisted else found)
                if found.keys() <= named
                else None
            )
            for path, found in inside.items()
        }
        return loose, choice, folders

    def _name_of(self, folder: str) -> str:
        return folder or basename(self.folder.url.rstrip("/"))

    def _named(self, paths: Collection[str], *, with_folders: bool) -> set[str]:
        folder, pattern = self._place
        if pattern is None:
            return set(paths)
        full = self.output.removesuffix(TRIAL_SUFFIX) if self.limit else self.output
        outputs = f"{full}/", f"{full}{TRIAL_SUFFIX}/"
        forms = [pattern.split("/"), *[[*pattern.rstrip("/").split("/"), "**"]] * with_folders]
        return {
            path
            for path in paths
            if any(_matches(path.split("/"), form) for form in forms)
            and not folder.locate(path).startswith(outputs)
        }


@dataclass(frozen=True)
class Covering:
    """Tells whether a path or URL would be among the files of any input. It travels to workers."""

    inputs: tuple[Inputs, ...]

    def __call__(self, location: str) -> bool:
        return any(each.covers(location) for each in self.inputs)


def _split(
    files: Mapping[str, FileInfo], folders: Collection[str]
) -> tuple[dict[str, dict[str, FileInfo]], dict[str, FileInfo]]:
    """The files in each of the folders, and all others."""
    inside: dict[str, dict[str, FileInfo]] = {folder: {} for folder in folders}
    loose: dict[str, FileInfo] = {}
    for path, info in files.items():
        holders = (inside[above] for above in (_folders_above(path) if inside else ()) if above in inside)
        next(holders, loose)[path] = info
    return inside, loose


def _folders_above(path: str) -> Iterator[str]:
    end = 0
    while end >= 0:
        yield path[:end]
        end = path.find("/", end + 1)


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
