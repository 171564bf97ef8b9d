"""Tells by names alone which folders of the input are repositories, and which only hold some."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from transforms.ingest._archive_names import OR_LEAVE_OUT, cause_of, is_archive, is_no_data, is_source
from transforms.source import Choice

VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj"})
_MANIFEST = re.compile(
    r"""pyproject\.toml | setup\.(py|cfg) | PKG-INFO | package\.json | Cargo\.toml | go\.mod | pom\.xml
      | (build|settings)\.gradle(\.kts)? | build\.(sbt|zig) | CMakeLists\.txt | meson\.build | configure\.ac
      | composer\.json | Gemfile | mix\.exs | pubspec\.yaml | Package\.swift | DESCRIPTION | MODULE\.bazel
      | .+\.(sln|gemspec|cabal|dist-info)""",
    re.VERBOSE,
)
LICENCE = re.compile(r"(?i)(licen[cs]es?|copying|copyright|unlicense)([._-].*)?")
_README = re.compile(r"(?i)readme(\..*)?")
# The depth of repositories in a hidden folder, of which only archives are read.
_NEVER = -1
_USUAL_PARTS = ("src", "lib", "include", "test", "tests")


def is_bare(name: str, entries: Collection[str]) -> bool:
    """Enough of one that it is git's, even if damage has taken the rest."""
    found = sum(entry in entries for entry in ("HEAD", "objects", "refs", "packed-refs", "config"))
    return ".git" not in entries and found >= (1 if name.endswith(".git") else 3 if "HEAD" in entries else 4)


@dataclass
class _Folder:
    path: str
    """With a slash at its end, unless it is the input folder itself."""
    below: list[str] = field(default_factory=list)
    """The paths of all its files, from here."""

    @cached_property
    def files(self) -> list[str]:
        return [path for path in self.below if "/" not in path]

    @cached_property
    def folders(self) -> dict[str, _Folder]:
        paths: defaultdict[str, list[str]] = defaultdict(list)
        for name, slash, rest in (path.partition("/") for path in self.below):
            if slash:
                paths[name].append(rest)
        return {name: _Folder(f"{self.path}{name}/", below) for name, below in paths.items()}

    @cached_property
    def visible(self) -> list[_Folder]:
        return [folder for name, folder in self.folders.items() if not is_no_data(f"{name}/")]

    def has(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, [*self.files, *self.folders]))

    @cached_property
    def is_bare(self) -> bool:
        return is_bare(self.path.rstrip("/"), {*self.files, *self.folders})

    @property
    def is_git(self) -> bool:
        return self.is_bare or ".git" in self.folders or ".git" in self.files

    @property
    def is_marked(self) -> bool:
        """Whether it has what only the top of a project has."""
        return self.is_git or self.has(_MANIFEST) or self.has(LICENCE)

    @cached_property
    def contents(self) -> tuple[int, int]:
        """How many archives and git repositories lie below it, and how many source files outside them."""
        inner = [(1, 0) if folder.is_git else folder.contents for folder in self.visible]
        own = sum(map(is_archive, self.files)), sum(map(is_source, self.files))
        packed, loose = map(sum, zip(own, *inner, strict=True))
        return packed, loose

    @property
    def leads_to_projects(self) -> bool:
        return self.is_marked or self.has(_README) or any(folder.leads_to_projects for folder in self.visible)

    def is_repository(self) -> bool:
        if self.is_bare:
            return True
        packed, loose = self.contents
        holds_archives = any(map(is_archive, self.files))
        # A collection may itself be under git, with a licence and a script that fetches it.
        only_scripts = packed >= loose or (holds_archives and loose == sum(map(is_source, self.files)))
        if packed and (not loose or (not self.path and only_scripts)):
            return False
        if self.is_marked:
            return True
        if holds_archives or all(is_no_data(path) or cause_of(path) for path in self.below):
            return False
        projects = sum(folder.leads_to_projects or folder.contents[0] > 0 for folder in self.visible)
        has_code = any(map(is_source, self.files))
        has_parts = any(self.folders[name].is_plain for name in _USUAL_PARTS if name in self.folders)
        if not self.path:
            return (has_code or has_parts) and 2 * projects < max(1, len(self.visible))
        is_described = self.has(_README) and projects < len(self.visible)
        return has_code or has_parts or is_described or not projects

    @property
    def is_plain(self) -> bool:
        return not self.is_marked and not any(folder.is_marked for folder in self.visible)


def choose_repositories(paths: Sequence[str], depth: int | None) -> Choice:
    """`depth` is how far below the input folder the repositories lie, if the user has said so."""
    archives, folders, loose, unread = [], [], [], {}
    for folder, is_repository in _walk(_Folder("", list(paths)), depth):
        if is_repository:
            folders.append(folder.path.rstrip("/"))
            continue
        for path in (folder.path + name for name in folder.files):
            if is_archive(path):
                archives.append(path)
            elif is_no_data(path):
                continue
            elif cause := cause_of(path):
                unread[path] = cause + OR_LEAVE_OUT
            elif is_source(path):
                loose.append(path)
    if loose:
        unread[loose[0]] = (
            f"{len(loose):,} source file(s) such as this one lie beside the repositories, in none of them. "
            "Move them, or say how deep the repositories lie: with --set code2parquet.repo_depth=0, "
            "the input is one repository."
        )
    return Choice(sorted(archives), unread, sorted(folders))


def _walk(folder: _Folder, depth: int | None) -> Iterator[tuple[_Folder, bool]]:
    is_repository = folder.is_repository() if depth is None else depth == 0 or (depth > 0 and folder.is_bare)
    yield folder, is_repository
    for name, inner in () if is_repository else folder.folders.items():
        if not is_no_data(f"{name}/") or (inner.is_git and name != ".git"):
            yield from _walk(inner, None if depth is None else depth - 1)
        else:
            yield from _walk(inner, _NEVER)
