"""Reads a repository that is a folder: a plain one, a git checkout or a bare repository."""

import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, cast

from transforms.base import Context
from transforms.errors import MalformedInput
from transforms.ingest._git import bare_members, refusal_of, tracked_files
from transforms.ingest._members import LINK, ROW_BYTES, Limits, Member, Refusal, member_of_folder
from transforms.ingest._repositories import VERSION_CONTROL, is_bare
from transforms.source import Extent, InputFile, InputFolder, Part

MISSING = Refusal("missing", "git tracks it, but it is not in the folder")
# Each part lists the whole folder.
MOST_PARTS = 32
Entry = tuple[bytes, InputFile | Refusal]


def is_listed(folder: InputFolder) -> bool:
    """Whether its members are known from its own listing and index, so that it can be read in parts."""
    return not _is_bare(folder) and ".git" not in folder.files and ".git" not in folder.links


def folder_members(folder: InputFolder, part: Part, limits: Limits, context: Context) -> Iterator[Member]:
    top = posixpath.basename(folder.path)
    if _is_bare(folder):
        yield from bare_members(folder, top.removesuffix(".git") or top, limits)
        return
    files = FolderFiles(folder, limits, None if is_listed(folder) else _index_elsewhere(folder, context))
    for position in files.positions(part):
        name, entry = files.entries[position]
        if isinstance(entry, Refusal):
            yield member_of_folder(position, top, name, 0, entry)
        else:
            yield member_of_folder(
                position, top, name, entry.size, limits.too_large(entry.size) or _read(entry)
            )


class FolderFiles:
    """The members of a checkout or a plain folder, in the order of their paths."""

    def __init__(self, folder: InputFolder, limits: Limits, index: bytes | None = None) -> None:
        if index is None and any(name.startswith(".git/") for name in folder.files):
            if ".git/index" not in folder.files:
                raise MalformedInput(
                    "git tracks no file in it: it has no index. Run `git checkout` or `git add`"
                )
            index = _read(folder.files[".git/index"])
        entries = _all_files(folder) if index is None else _tracked(folder, index)
        self.limits, self.entries = limits, sorted(entries, key=lambda entry: entry[0])
        limits.check_members(len(self.entries))
        weights = (
            ROW_BYTES + (file.size if self._is_read(file) else 0) for _, file in cast(Any, self.entries)
        )
        *self.offsets, self.weight = accumulate(weights, initial=0)

    def _is_read(self, entry: InputFile | Refusal) -> bool:
        return isinstance(entry, InputFile) and not self.limits.too_large(entry.size)

    def extent(self) -> Extent:
        return Extent(self.weight, max(1, min(len(self.entries), MOST_PARTS)))

    def positions(self, part: Part) -> list[int]:
        """The members of one of `part.count` stretches of about equal weight."""
        return [
            at for at, offset in enumerate(self.offsets) if offset * part.count // self.weight == part.index
        ]

    def digest(self) -> str:
        """Of the members alone, so that neither `git status` nor an untracked file redoes anything."""
        digest = hashlib.sha256()
        for name, entry in self.entries:
            if isinstance(entry, Refusal):
                content = entry.reason
            else:
                content = (
                    hashlib.sha256(_read(entry)).hexdigest() if self._is_read(entry) else str(entry.size)
                )
            digest.update(b"%s\0%s\0" % (name, content.encode()))
        return digest.hexdigest()


def _is_bare(folder: InputFolder) -> bool:
    names = {name.partition("/")[0] for name in folder.files}
    return is_bare(posixpath.basename(folder.path), names)


def _read(file: InputFile) -> bytes:
    with file.open() as stream:
        return stream.read()


def _all_files(folder: InputFolder) -> Iterator[Entry]:
    entries: dict[str, InputFile | Refusal] = {**folder.files, **dict.fromkeys(folder.links, LINK)}
    for name, entry in entries.items():
        if VERSION_CONTROL.isdisjoint(name.split("/")):
            yield os.fsencode(name), entry


def _tracked(folder: InputFolder, index: bytes) -> Iterator[Entry]:
    if not (modes := tracked_files(index)):
        raise MalformedInput("git tracks no file in it. Run `git add`")
    found: dict[str, InputFile | Refusal] = {**folder.files, **dict.fromkeys(folder.links, LINK)}
    # macOS may list a name with its accents taken apart.
    found = {unicodedata.normalize("NFC", name): entry for name, entry in found.items()} | found
    for name, mode in modes.items():
        yield name, refusal_of(mode) or found.get(os.fsdecode(name), MISSING)


def _index_elsewhere(folder: InputFolder, context: Context) -> bytes:
    """In a worktree or a submodule, `.git` only says where git's files are."""
    place = ".git"
    if ".git" in folder.files:
        place = os.fsdecode(_read(folder.files[".git"])[:4096]).removeprefix("gitdir:").strip()
    try:
        with context.open(posixpath.join(folder.location, place, "index"), folder.path) as stream:
            return stream.read()
    except FileNotFoundError:
        raise MalformedInput(
            "its .git leads to no git index, so its tracked files are not known. "
            "Mend it, or delete it to have all files read"
        ) from None
