"""Reads the list of members at the end of a zip.

Every part of a split zip needs that list. `zipfile` would build an object for each member each time,
which costs more than the part itself, so this keeps the bytes and decodes only the entries asked for.
"""

import stat
from array import array
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import BinaryIO, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from transforms.errors import MalformedInput
from transforms.ingest._members import Limits, place_of, share_a_top

LOCAL_SIGNATURE = b"PK\3\4"
_END, _END64, _LOCATOR_SIZE = Struct("<4sH4xHLL2x"), Struct("<4s12xL12xQQQ"), 20
_ENTRY = Struct("<4sxB2xHHHHLLLHHH4xLL")
_ENTRY_SIZES = Struct("<4s20xLHHH")
_FIELD, _WIDE = Struct("<HH"), Struct("<Q")
_ZIP64_FIELD, _UNICODE_PATH_FIELD, _IN_ZIP64_FIELD = 0x0001, 0x7075, 0xFFFFFFFF
_UNICODE_PATH_MARK = b"up"
_WINDOWS_SYSTEMS = (0, 10, 11, 14)


class Entry(NamedTuple):
    path: str
    stored_name: bytes
    date: str | None
    is_link: bool
    is_encrypted: bool
    method: int
    crc: int
    size: int
    packed_size: int
    offset: int


@dataclass(frozen=True)
class Directory:
    """The members that are not folders, by position."""

    data: bytes
    starts: NDArray[np.int64]
    sizes: NDArray[np.float64]
    replaced: NDArray[np.bool_]
    """Whether a later member has the same path."""
    has_top: bool
    prefix: int
    """The length of what comes before the zip proper, such as a self-extractor."""

    def __len__(self) -> int:
        return len(self.starts)

    def entry(self, position: int) -> Entry:
        entry = _entry(self.data, int(self.starts[position]))
        return entry._replace(offset=entry.offset + self.prefix) if self.prefix else entry


def read_directory(stream: BinaryIO, size: int, limits: Limits) -> Directory:
    count, start, length, prefix = _locate(stream, size)
    limits.check_members(count)
    stream.seek(start)
    data = stream.read(length)
    try:
        directory = Directory(data, *_index(data, count), prefix)
    except StructError as error:
        raise MalformedInput("the zip's list of members is damaged") from error
    limits.check_members(len(directory))
    return directory


def _locate(stream: BinaryIO, size: int) -> tuple[int, int, int, int]:
    """The directory's number of entries, start and length, and the length of the zip's prefix."""
    tail_start = max(0, size - 0xFFFF - _END.size - _LOCATOR_SIZE - _END64.size)
    stream.seek(tail_start)
    tail = stream.read(size - tail_start)
    end = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if end >= 0:
        _, piece, count, length, offset = _END.unpack_from(tail, end)
        end64 = end - _LOCATOR_SIZE - _END64.size
        if end64 >= 0 and tail.startswith(b"PK\6\6", end64):
            end = end64
            _, piece, count, length, offset = _END64.unpack_from(tail, end)
        if piece and not _starts_as_zip(stream):
            raise MalformedInput(
                "it is the last piece of a split zip. Join them with `zip -s 0 NAME.zip --out WHOLE.zip`"
            )
        start = tail_start + end - length
        # A cut zip may end with a zip that was stored in it, which must not pass for the whole.
        if start == offset or (start > offset and not _starts_as_zip(stream)):
            return count, start, length, start - offset
    if _starts_as_zip(stream):
        raise MalformedInput("the zip is truncated or damaged: its list of members is missing")
    raise MalformedInput("it is not a zip file" if size else "the file is empty")


def _starts_as_zip(stream: BinaryIO) -> bool:
    stream.seek(0)
    return stream.read(4) == LOCAL_SIGNATURE


@lru_cache(maxsize=1)
def _index(data: bytes, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.bool_], bool]:
    starts, sizes = array("q"), array("d")
    latest: dict[bytes, int] = {}
    at = entries = 0
    while at < len(data):
        signature, size, name_length, extra_length, comment_length = _ENTRY_SIZES.unpack_from(data, at)
        if signature != b"PK\1\2":
            break
        name_end = at + _ENTRY.size + name_length
        name = data[at + _ENTRY.size : name_end]
        if size or not name.endswith((b"/", b"\\")):
            may_be_renamed = extra_length and _UNICODE_PATH_MARK in data[name_end : name_end + extra_length]
            if size == _IN_ZIP64_FIELD or may_be_renamed or b"\\" in name or not name.isascii():
                entry = _entry(data, at)
                name, size = entry.path.encode(), entry.size
            latest[place_of(name)] = len(starts)
            starts.append(at)
            sizes.append(size)
        at = name_end + extra_length + comment_length
        entries += 1
    # Some writers let the 16-bit count wrap around, or stop at its top.
    if at != len(data) or (count != 0xFFFF and (entries - count) % 0x10000):
        raise StructError
    replaced = np.ones(len(starts), np.bool_)
    replaced[list(latest.values())] = False
    return np.array(starts, np.int64), np.array(sizes, np.float64), replaced, share_a_top(latest)


def _entry(data: bytes, at: int) -> Entry:
    _, system, flags, method, time, day, crc, packed, size, *lengths, mode, offset = _ENTRY.unpack_from(
        data, at
    )
    name_end = at + _ENTRY.size + lengths[0]
    name = data[at + _ENTRY.size : name_end]
    fields = _extra_fields(data[name_end : name_end + lengths[1]])
    if wide := fields.get(_ZIP64_FIELD):
        values = (value for (value,) in _WIDE.iter_unpack(wide[: len(wide) // 8 * 8]))
        size, packed, offset = (
            next(values, n) if n == _IN_ZIP64_FIELD else n for n in (size, packed, offset)
        )
    # A tool that renames a member may leave this field as it was, which the old name's checksum shows.
    if (field := fields.get(_UNICODE_PATH_FIELD)) and field[:5] == b"\1" + crc32(name).to_bytes(4, "little"):
        name = field[5:] or name
    try:
        # Most tools write UTF-8 without setting the flag that says so.
        path = name.decode()
    except UnicodeDecodeError:
        path = name.decode("cp437")
    if system in _WINDOWS_SYSTEMS:
        path = path.replace("\\", "/")
    is_link = stat.S_ISLNK(mode >> 16)
    return Entry(path, name, _date(day, time), is_link, bool(flags & 1), method, crc, size, packed, offset)


def _extra_fields(extra: bytes) -> dict[int, bytes]:
    fields, at = {}, 0
    while at + _FIELD.size <= len(extra):
        kind, length = _FIELD.unpack_from(extra, at)
        at += _FIELD.size + length
        fields[kind] = extra[at - length : at]
    return fields


def _date(day: int, time: int) -> str | None:
    clock = time >> 11, time >> 5 & 63, (time & 31) * 2
    try:
        return datetime(1980 + (day >> 9), day >> 5 & 15, day & 31, *clock).isoformat()
    except ValueError:
        return None
