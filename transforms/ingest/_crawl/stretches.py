"""Unpacks a WARC file as stretches, at each of which reading can begin, or begin again after damage.

Crawlers compress each record as a gzip member of its own, which is then a stretch. Any other file is one.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from isal import isal_zlib

from transforms.compression import DAMAGE, decompressed

CHUNK_BYTES = 1 << 18
_PACKED_CHUNK_BYTES = 1 << 14
_GZIP, _LZ4, _ZSTD_DICTIONARY = b"\x1f\x8b\x08", b"\x04\x22\x4d\x18", b"\x5d\x2a\x4d\x18"
_GZIP_WINDOW = 31
_INFLATE_ERROR = cast(type[Exception], isal_zlib.error)


class Stretch:
    def __init__(self, file: io.BufferedReader, offset: int) -> None:
        self.file, self.offset = file, offset
        self.damage: str | None = None
        """Why the chunks ended early."""
        self.checked = 0
        """How many unpacked bytes a checksum has vouched for."""

    def chunks(self) -> Iterator[bytes]:
        raise NotImplementedError

    def restart(self, position: int) -> int:
        """The offset in the file from which to read, to reach this position of the unpacked bytes."""
        return self.offset

    def peek(self, position: int, size: int) -> bytes | None:
        """Bytes further on, or None if they can be reached only by reading."""
        return None


class _Plain(Stretch):
    def chunks(self) -> Iterator[bytes]:
        position = 0
        while chunk := self.peek(position, CHUNK_BYTES):
            position += len(chunk)
            yield chunk

    def restart(self, position: int) -> int:
        return self.offset + position

    def peek(self, position: int, size: int) -> bytes:
        self.file.seek(min(self.offset + position, self.file.seek(0, io.SEEK_END)))
        return self.file.read(size)


class _Stream(Stretch):
    def chunks(self) -> Iterator[bytes]:
        try:
            stream = _unpacked(self.file)
            read = getattr(stream, "read1", stream.read)
            yield from iter(lambda: read(_PACKED_CHUNK_BYTES), b"")
        except DAMAGE as error:
            if failure := cast(Any, self.file.raw).failure:
                raise failure from None
            self.damage = f"it cannot be unpacked ({error})"


class _Members(Stretch):
    """A gzip member, and those after it that do not begin with a record."""

    end: int

    def chunks(self) -> Iterator[bytes]:
        self.end, total = self.offset, 0
        while True:
            self.file.seek(self.end)
            member = isal_zlib.decompressobj(_GZIP_WINDOW)
            while not member.eof and not self.damage:
                packed = member.unconsumed_tail or self.file.read(_PACKED_CHUNK_BYTES)
                try:
                    chunk = member.decompress(packed, CHUNK_BYTES)
                except _INFLATE_ERROR:
                    self.damage = "its compressed data is corrupt"
                    break
                if not (packed or chunk or member.eof):
                    self.damage = "the file is cut off"
                total += len(chunk)
                yield chunk
            if self.damage:
                self.end = _next_member(self.file, self.end + 1)
                return
            self.end, self.checked = self.file.tell() - len(member.unused_data), total
            if not (head := _read_at(self.file, self.end)) or _packs_a_record(head):
                return


def _read_at(file: io.BufferedReader, offset: int, size: int = 2048) -> bytes:
    file.seek(offset)
    return file.read(size)


def _packs_a_record(head: bytes) -> bool:
    with suppress(_INFLATE_ERROR):
        return isal_zlib.decompressobj(_GZIP_WINDOW).decompress(head, 5) == b"WARC/"
    return False


def _next_member(file: io.BufferedReader, offset: int) -> int:
    """Where the next gzip member that begins with a record lies, or the end of the file."""
    while len(block := _read_at(file, offset, CHUNK_BYTES)) >= len(_GZIP):
        found = -1
        while (found := block.find(_GZIP, found + 1)) >= 0:
            if _packs_a_record(_read_at(file, offset + found)):
                return offset + found
        offset += len(block) - len(_GZIP) + 1
    return offset + len(block)


def _unpacked(file: io.BufferedReader) -> Any:
    from fastwarc.stream_io import Lz4Reader, ZstdReader

    head = _read_at(file, 0, 4)
    file.seek(0)
    opener: Any = {_LZ4: Lz4Reader, _ZSTD_DICTIONARY: ZstdReader}.get(head, decompressed)
    return opener(file)


def _kind(file: io.BufferedReader) -> type[Stretch]:
    head = _read_at(file, 0, 1 << 16)
    if head.startswith(_GZIP):
        return _Members
    if _unpacked(file) is not file:
        return _Stream
    # The very start may be what is damaged.
    return (
        _Members
        if b"WARC/" not in head and _packs_a_record(_read_at(file, _next_member(file, 0)))
        else _Plain
    )


def stretches(file: io.BufferedReader, offset: int = 0) -> Iterator[Stretch]:
    """Read each to its end before taking the next. `file` lies over a `Watched` stream."""
    kind = _kind(file)
    yield (stretch := kind(file, offset))
    while isinstance(stretch, _Members) and _read_at(file, stretch.end, 1):
        yield (stretch := _Members(file, stretch.end))


def restarts_anywhere(file: io.BufferedReader) -> bool:
    """Whether the file is plain or compressed record by record, as far as its start shows."""
    head = _read_at(file, 0, CHUNK_BYTES)
    second = head.find(_GZIP, 1)
    return head.startswith(b"WARC/") or (
        head.startswith(_GZIP) and second > 0 and _packs_a_record(head[second:])
    )
