"""Reads a range of a zip's members, in few and large reads."""

import bz2
import lzma
import sys
from collections.abc import Callable, Iterator
from struct import Struct
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from transforms.compression import DAMAGE
from transforms.errors import MalformedInput
from transforms.ingest._members import LINK, REPLACED, ROW_BYTES, Limits, Member, Refusal
from transforms.ingest._zip_directory import LOCAL_SIGNATURE, Entry, read_directory
from transforms.source import Extent, Part

READ_SIZE = 4 << 20
_LOCAL_HEADER = Struct("<4s22xHH")


def _unpack_lzma(packed: bytes, size: int) -> bytes:
    header = packed[4:9] + b"\xff" * 8
    return lzma.LZMADecompressor(lzma.FORMAT_ALONE, 1 << 29).decompress(header + packed[9:], size)


def _unpack_deflate64(packed: bytes, size: int) -> bytes:
    import inflate64

    # inflate64 takes no limit and never frees its input, so it is fed from one small buffer.
    inflater, piece, data = inflate64.Inflater(), bytearray(256), bytearray()
    for start in range(0, len(packed), len(piece)):
        piece[:] = packed[start : start + len(piece)].ljust(len(piece), b"\0")
        data += inflater.inflate(piece)
        if inflater.eof or len(data) > size:
            break
    return bytes(data[:size])


# By method number. None gives more than the declared size, so a member that lies costs nothing.
_UNPACK: dict[int, Callable[[bytes, int], bytes]] = {
    0: lambda packed, size: packed,
    8: lambda packed, size: isal_zlib.decompressobj(-15).decompress(packed, size),
    9: _unpack_deflate64,
    12: lambda packed, size: bz2.BZ2Decompressor().decompress(packed, size),
    14: _unpack_lzma,
    93: lambda packed, size: pa.decompress(packed, size, "zstd", asbytes=True),
    95: lambda packed, size: lzma.LZMADecompressor(lzma.FORMAT_XZ, 1 << 29).decompress(packed, size),
}


class ZipReader:
    def __init__(self, stream: BinaryIO, size: int, limits: Limits) -> None:
        self.stream, self.size, self.limits = stream, size, limits
        self.directory = read_directory(stream, size, limits)
        unpacked = np.where(self.directory.sizes > limits.member_size, 0, self.directory.sizes)
        limits.check_expansion(int(unpacked.sum()), size)
        self.weights = unpacked.astype(np.int64) + ROW_BYTES
        self.window, self.window_start, self.last_needed = b"", 0, size

    def extent(self) -> Extent:
        # Each part reads the whole directory, which must not come to much more than the zip itself.
        affordable = max(32, self.size // (len(self.directory.data) + 1))
        return Extent(int(self.weights.sum()), max(1, min(len(self.directory), affordable)))

    def check_readable(self) -> None:
        """Refuses a zip of which nothing can be unpacked, since a whole repository would be missed."""
        cause = None
        for entry in map(self.directory.entry, range(len(self.directory))):
            if entry.is_link or not entry.size:
                continue
            if entry.is_encrypted:
                cause = "it needs a password. Pack it again without one"
            elif entry.method not in _UNPACK:
                cause = (
                    f"its compression method, {entry.method}, is not supported. Pack it again with Deflate"
                )
            else:
                return
        if cause:
            raise MalformedInput(cause)

    def positions(self, part: Part) -> range:
        """The members of one of `part.count` stretches of about equal weight."""
        before, total = np.cumsum(self.weights) - self.weights, int(self.weights.sum())
        cuts = [total * index // part.count for index in (part.index, part.index + 1)]
        return range(*np.searchsorted(before, cuts))

    def members(self, part: Part) -> Iterator[Member]:
        positions = self.positions(part)
        if positions.stop < len(self.directory):
            self.last_needed = self.directory.entry(positions.stop).offset
        for position in positions:
            entry = self.directory.entry(position)
            content = REPLACED if self.directory.replaced[position] else self._content(entry)
            size = min(entry.size, sys.maxsize)
            yield Member(
                position, entry.path, entry.stored_name, size, entry.date, content, self.directory.has_top
            )

    def _content(self, entry: Entry) -> bytes | Refusal:
        if entry.is_link:
            return LINK
        if entry.is_encrypted:
            return Refusal("encrypted")
        if not entry.size and not entry.crc:
            return b""
        if refusal := self.limits.too_large(entry.size):
            return refusal
        if entry.method not in _UNPACK:
            return Refusal("unsupported", f"compression method {entry.method}")
        # No method makes data much larger, and a size of 0 would lift the limit on unpacking.
        if not entry.size or entry.packed_size > 2 * entry.size + 1024:
            return Refusal("corrupt", "its sizes do not fit together")
        header = self._read(entry.offset, _LOCAL_HEADER.size)
        if len(header) < _LOCAL_HEADER.size or not header.startswith(LOCAL_SIGNATURE):
            return Refusal("corrupt", "its header is damaged")
        _, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        packed = self._read(entry.offset + len(header) + name_length + extra_length, entry.packed_size)
        try:
            data = _UNPACK[entry.method](packed, entry.size)
        except (*DAMAGE, ValueError) as error:
            return Refusal("corrupt", f"it cannot be unpacked: {error}")
        if len(data) != entry.size or isal_zlib.crc32(data) != entry.crc:
            return Refusal("corrupt", "its checksum is wrong")
        return data

    def _read(self, offset: int, length: int) -> bytes:
        start = offset - self.window_start
        if start < 0 or start + length > len(self.window):
            # Reading ahead pays only while members lie in the order of the directory.
            ahead = min(READ_SIZE, self.last_needed - offset) if start >= 0 else 0
            self.stream.seek(min(offset, self.size))
            self.window, self.window_start, start = self.stream.read(max(length, ahead)), offset, 0
        return self.window[start : start + length]
