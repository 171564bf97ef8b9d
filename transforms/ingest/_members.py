"""What the readers of repositories share: a member, the limits, and the rules for what is text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from transforms.errors import MalformedInput
from transforms.shared.reading import encoding_of, is_lfs_pointer

# What a member's other columns weigh, so that an input of many tiny files is split too.
ROW_BYTES = 256
# An archive that unpacks to less is harmless whatever its ratio.
ANY_RATIO_BELOW = 256_000_000
# The older copies that editors and version control make of a file. Many sort before the file itself.
_BACKUP_FOLDERS = frozenset(
    {
        *(".ipynb_checkpoints", ".virtual_documents"),  # Jupyter
        *(".history", ".lh", ".localhistory", ".vshistory"),  # VS Code, Eclipse and Visual Studio
        *(
            "__history",
            "__recovery",
            ".Rproj.user",
            ".stversions",
            ".pc",
        ),  # Delphi, RStudio, Syncthing, quilt
    }
)
_BACKUP_ENDINGS = ("~", ".bak", ".BAK", ".backup", ".orig", ".save", ".asv", ".svn-base")
# Emacs and CVS.
_BACKUP_NAME = re.compile(r"\.#|#.+#\Z")


class Refusal(NamedTuple):
    """Why a member is no document."""

    reason: str
    detail: str | None = None


LINK = Refusal("link", "a symbolic link")
REPLACED = Refusal("replaced", "a later member has the same path")


class Member(NamedTuple):
    position: int
    path: str
    stored_name: bytes
    size: int
    date: str | None
    content: bytes | Refusal
    has_top: bool = False
    """Whether one folder holds the whole repository."""

    @property
    def repo_path(self) -> str:
        path = place_of(self.path.encode()).decode()
        return path.partition("/")[2] if self.has_top and not path.startswith("__MACOSX/") else path


def member_of_folder(
    position: int, top: str, name: bytes, size: int, content: bytes | Refusal, date: str | None = None
) -> Member:
    """It is named as in a zip of the folder."""
    return Member(
        position, f"{top}/{name.decode(errors='backslashreplace')}", name, size, date, content, True
    )


def member_id(source: str, member: Member) -> str:
    """It stays the same when the file is edited or others are added to the archive."""
    key = b"\0".join([source.encode(errors="surrogateescape"), member.stored_name, b"0"])
    return str(UUID(bytes=sha256(key).digest()[:16]))


def share_a_top(places: Iterable[bytes]) -> bool:
    tops = {place[: place.find(b"/") + 1] for place in places if not place.startswith((b"__MACOSX/", b"._"))}
    return len(tops) == 1 and b"" not in tops


def date_of(seconds: float) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=int(seconds))).isoformat()
    except (OverflowError, ValueError):
        return None


@dataclass(frozen=True)
class Limits:
    member_size: int
    members: int
    expansion: float

    def too_large(self, size: int) -> Refusal | None:
        if size <= self.member_size:
            return None
        return Refusal("too_large", f"{size:,} bytes, and max_member_size is {self.member_size:,}")

    def check_members(self, count: int) -> None:
        if count > self.members:
            raise MalformedInput(f"it has more than {self.members:,} entries (max_members)")

    def check_expansion(self, unpacked: int, packed: int) -> None:
        if unpacked > max(ANY_RATIO_BELOW, self.expansion * packed):
            raise MalformedInput(
                f"it unpacks to {unpacked:,} bytes or more, "
                f"over {self.expansion:g} times its size (max_expansion)"
            )


def place_of(name: bytes) -> bytes:
    """Where unpacking puts a member, which `a/b`, `./a/b` and `/a//b` have in common."""
    if b"/." in name or b"//" in name or name.startswith((b"/", b".")):
        return b"/".join(part for part in name.split(b"/") if part not in (b"", b"."))
    return name


def is_backup(path: str) -> bool:
    *folders, name = path.split("/")
    return (
        name.endswith(_BACKUP_ENDINGS)
        or not _BACKUP_FOLDERS.isdisjoint(folders)
        or _BACKUP_NAME.match(name) is not None
        # Syncthing, and Dropbox or Nextcloud.
        or ".sync-conflict-" in name
        or "conflicted copy " in name
    )


def as_utf8(data: bytes, encoding: str) -> bytes | Refusal:
    """A member's text, or why it has none."""
    # Git writes a pointer in ASCII, whatever the encoding of the other files.
    if is_lfs_pointer(data):
        return Refusal("lfs_pointer", "the file itself is in Git LFS")
    if encoding != "utf-8" or not data.isascii():
        encoding = encoding_of(data, encoding)
        try:
            text = data.decode(encoding)
            data = data if encoding.startswith("utf-8") else text.encode()
        except UnicodeError as error:
            if b"\0" not in data:
                return Refusal("wrong_encoding", str(error))
    if not data:
        return Refusal("empty")
    if b"\0" in data:
        return Refusal("binary", "it holds a NUL byte")
    return data
