"""Reads a tar archive, plain or compressed, from start to end."""

import io
import sys
import tarfile
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, BinaryIO, cast

from transforms.base import Context
from transforms.compression import DAMAGE, decompressed
from transforms.errors import MalformedInput
from transforms.ingest._members import REPLACED, Limits, Member, Refusal, date_of, place_of, share_a_top
from transforms.shared.reading import Watched
from transforms.source import InputFile

READ_SIZE = 1 << 20
# Only the end tells which members are replaced. An archive that holds more than this is read twice.
HELD_BYTES = 128 << 20
# `tarfile` recurses for each extended header in a row.
_DAMAGE = (*DAMAGE, ValueError, tarfile.TarError, RecursionError)
# What tar stores for a file that it was given twice. It replaces nothing.
_LINK_TO_ITSELF = Refusal("link", "a hard link to an earlier member with the same path")


def tar_members(file: InputFile, limits: Limits, context: Context) -> Iterator[Member]:
    latest: dict[bytes, int] = {}
    held: deque[Member] = deque()
    room = HELD_BYTES

    def has_room(position: int) -> bool:
        return room > 0

    for member in _one_pass(file, limits, context, has_room):
        if member.content is not _LINK_TO_ITSELF:
            latest[place_of(member.stored_name)] = member.position
        if room > 0:
            held.append(member)
            room -= tarfile.BLOCKSIZE + (len(member.content) if isinstance(member.content, bytes) else 0)

    def members() -> Iterator[Member]:
        rest = len(held)
        while held:
            yield held.popleft()
        if room <= 0:
            again = _one_pass(file, limits, context, lambda position: position >= rest)
            yield from (member for member in again if member.position >= rest)

    has_top = share_a_top(latest)
    for member in members():
        is_replaced = member.position < latest.get(place_of(member.stored_name), 0)
        yield member._replace(content=REPLACED if is_replaced else member.content, has_top=has_top)


def _one_pass(
    file: InputFile, limits: Limits, context: Context, is_wanted: Callable[[int], bool]
) -> Iterator[Member]:
    """Every member. A file whose position is not wanted comes without its content."""
    with file.open() as stream:
        source = Watched(stream)
        try:
            unpacked = _Unpacked(io.BufferedReader(source, READ_SIZE), file.size, limits)
            yield from _members(unpacked, limits, is_wanted)
            if not unpacked.check_end():
                context.note(
                    f"{file.path} has no end blocks. Its members are whole and were read, "
                    "but if it was cut short, later ones are missing."
                )
        except _DAMAGE as error:
            if source.failure:
                raise source.failure from None
            raise MalformedInput(f"it is no tar archive, or a truncated or damaged one: {error}") from error


def _members(stream: "_Unpacked", limits: Limits, is_wanted: Callable[[int], bool]) -> Iterator[Member]:
    positions, holes = count(), 0
    with tarfile.open(fileobj=cast(BinaryIO, stream), mode="r:", encoding="utf-8") as archive:
        for entries, info in enumerate(iter(archive.next, None), 1):
            cast(Any, archive).members.clear()
            holes += info.size if info.issparse() and not limits.too_large(info.size) else 0
            limits.check_members(entries)
            limits.check_expansion(archive.offset + holes, stream.packed_size)
            if not info.isdir():
                position, name = next(positions), _as_stored(info.name)
                path = name.decode(errors="backslashreplace").removeprefix("./")
                content = _refusal(info, limits) or (_read(archive, info) if is_wanted(position) else b"")
                yield Member(position, path, name, min(info.size, sys.maxsize), date_of(info.mtime), content)


def _as_stored(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _read(archive: tarfile.TarFile, info: tarfile.TarInfo) -> bytes:
    return cast(BinaryIO, archive.extractfile(info)).read()


def _refusal(info: tarfile.TarInfo, limits: Limits) -> Refusal | None:
    if info.islnk() and place_of(_as_stored(info.linkname)) == place_of(_as_stored(info.name)):
        return _LINK_TO_ITSELF
    if info.issym() or info.islnk():
        return Refusal("link", "a symbolic link" if info.issym() else "a hard link")
    if not info.isreg():
        return Refusal("unsupported", "a device, pipe or other special file")
    if info.size < 0:
        raise tarfile.ReadError("a member has a negative size")
    return limits.too_large(info.size)


class _Unpacked:
    """The archive's bytes for `tarfile`, which here only ever seeks forwards."""

    def __init__(self, packed: io.BufferedReader, packed_size: int, limits: Limits) -> None:
        self.stream = decompressed(packed)
        self.is_compressed = self.stream is not packed
        self.packed_size, self.limits = packed_size, limits
        self.offset, self.last_read = 0, b""

    def read(self, length: int) -> bytes:
        if not 0 <= length <= max(self.limits.member_size, READ_SIZE):
            raise tarfile.ReadError(f"a header claims {length:,} bytes")
        self.last_read = self.stream.read(length)
        self.offset += len(self.last_read)
        self.limits.check_expansion(self.offset, self.packed_size)
        return self.last_read

    def seek(self, offset: int) -> None:
        if offset < self.offset:
            raise tarfile.ReadError("a header points backwards")
        while self.offset < offset and self.read(min(offset - self.offset, READ_SIZE)):
            pass

    def tell(self) -> int:
        return self.offset

    def seekable(self) -> bool:
        return True

    def check_end(self) -> bool:
        """Whether end blocks or a checksum vouch that nothing is missing. Some writers leave the blocks out.

        `tarfile` takes a damaged header for the end too. Reading on also checks the checksum.
        """
        last_header = self.last_read
        if last_header.strip(b"\0"):
            raise tarfile.ReadError("a header is damaged or cut short")
        while rest := self.read(READ_SIZE):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows its end")
        return bool(last_header) or self.is_compressed
