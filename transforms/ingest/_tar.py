"""Reads a tar archive, plain or compressed, in one pass."""

import bz2
import io
import lzma
import sys
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Any, BinaryIO, cast

import pyarrow as pa
from isal import igzip

from transforms.errors import MalformedInput
from transforms.ingest._members import DAMAGE, Limits, Member, Refusal
from transforms.ingest._reading import Watched

READ_SIZE = 1 << 20
# `tarfile` recurses for each extended header in a row.
_DAMAGE = (*DAMAGE, tarfile.TarError, RecursionError)
# By first bytes, not by name: browsers unpack a .tar.gz and leave its name as it was.
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


def tar_members(stream: BinaryIO, size: int, limits: Limits) -> Iterator[Member]:
    source = Watched(stream)
    try:
        yield from _members(_Unpacked(io.BufferedReader(source, READ_SIZE), size, limits), limits)
    except _DAMAGE as error:
        if source.failure:
            raise source.failure from None
        raise MalformedInput(f"it is no tar archive, or a truncated or damaged one: {error}") from error


def _members(stream: "_Unpacked", limits: Limits) -> Iterator[Member]:
    seen: Counter[bytes] = Counter()
    positions, holes = count(), 0
    with tarfile.open(fileobj=cast(BinaryIO, stream), mode="r:", encoding="utf-8") as archive:
        for entries, info in enumerate(iter(archive.next, None), 1):
            cast(Any, archive).members.clear()
            holes += info.size if info.issparse() and not limits.too_large(info.size) else 0
            limits.check_members(entries)
            limits.check_expansion(archive.offset + holes, stream.packed_size)
            if not info.isdir():
                name = info.name.encode(errors="surrogateescape")
                path = name.decode(errors="backslashreplace").removeprefix("./")
                size, content = min(info.size, sys.maxsize), _content(archive, info, limits)
                yield Member(next(positions), path, name, seen[name], size, _date(info.mtime), content)
                seen[name] += 1
    stream.check_end()


def _content(archive: tarfile.TarFile, info: tarfile.TarInfo, limits: Limits) -> bytes | Refusal:
    if info.issym() or info.islnk():
        return Refusal("link", "a symbolic link" if info.issym() else "a hard link")
    if not info.isreg():
        return Refusal("unsupported", "a device, pipe or other special file")
    if info.size < 0:
        raise tarfile.ReadError("a member has a negative size")
    return limits.too_large(info.size) or cast(BinaryIO, archive.extractfile(info)).read()


def _date(seconds: float) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=int(seconds))).isoformat()
    except (OverflowError, ValueError):
        return None


class _Unpacked:
    """The archive's bytes for `tarfile`, which here only ever seeks forwards."""

    def __init__(self, packed: io.BufferedReader, packed_size: int, limits: Limits) -> None:
        head = packed.peek(16)
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)
        self.stream = opener(packed) if opener else packed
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

    def check_end(self) -> None:
        """`tarfile` takes a missing or damaged header for the end. Reading on also checks the checksum."""
        if self.last_read != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("a header is damaged or missing")
        while rest := self.read(READ_SIZE):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows its end")
