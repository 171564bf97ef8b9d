"""What the zip and tar readers share: a member, the limits, and the rules for what is text."""

import codecs
import lzma
from dataclasses import dataclass
from typing import NamedTuple, cast

from isal import isal_zlib

from transforms.errors import MalformedInput

# An archive that unpacks to less is harmless whatever its ratio.
ANY_RATIO_BELOW = 256_000_000
# What the decompressors raise for damaged data.
DAMAGE = (cast(type[Exception], isal_zlib.error), lzma.LZMAError, EOFError, OSError, ValueError)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1"
# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_MARKS = tuple(BYTE_ORDER_MARKS)


class Refusal(NamedTuple):
    """Why a member is no document."""

    reason: str
    detail: str | None = None


class Member(NamedTuple):
    position: int
    path: str
    stored_name: bytes
    repeat: int
    """How many earlier members have the same stored name."""
    size: int
    date: str | None
    content: bytes | Refusal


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


def as_utf8(data: bytes, encoding: str) -> bytes | Refusal:
    """A member's text, or why it has none."""
    if data.startswith(_MARKS):
        encoding = next(name for mark, name in BYTE_ORDER_MARKS.items() if data.startswith(mark))
    if encoding != "utf-8" or not data.isascii():
        try:
            text = data.decode(encoding)
            data = data if encoding == "utf-8" else text.encode()
        except UnicodeError as error:
            if b"\0" not in data:
                return Refusal("wrong_encoding", str(error))
    if not data:
        return Refusal("empty")
    if b"\0" in data:
        return Refusal("binary", "it holds a NUL byte")
    if len(data) < 1024 and data.startswith(LFS_POINTER) and b"\noid " in data:
        return Refusal("lfs_pointer", "the file itself is in Git LFS")
    return data
