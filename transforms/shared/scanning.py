"""Compiled passes over UTF-8 text: counting classes of characters, measuring lines, substituting.

Loops index with unsigned integers, which spares Numba's test for a negative index.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel

Texts: TypeAlias = pa.Array | pa.ChunkedArray
Bytes: TypeAlias = NDArray[np.uint8]
Counts: TypeAlias = NDArray[np.int64]

# Scratch arrays take 8 bytes for each byte of text, and should stay in the processor's cache.
SLICE_BYTES = 64 << 10


def slices(texts: Texts) -> Iterator[tuple[Bytes, Counts]]:
    """`text_buffers` for a few consecutive texts at a time."""
    data, offsets = text_buffers(texts)
    cuts = np.searchsorted(offsets, np.arange(offsets[0] + SLICE_BYTES, offsets[-1], SLICE_BYTES))
    first = 0
    for end in sorted({*cuts.tolist(), len(texts)}):
        yield data, offsets[first : end + 1]
        first = end


def from_buffers(data: Bytes | bytes, offsets: Counts, like: Texts) -> pa.Array:
    """The reverse of `text_buffers`, with nulls where `like` has them."""
    valid = pa.array(np.asarray(like.is_valid())).buffers()[1] if like.null_count else None
    return pa.Array.from_buffers(
        pa.large_string(), len(like), [valid, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


@kernel
def decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point of the character of several bytes that starts at `at`, and its length."""
    first = int(data[np.uint64(at)])
    length = 2 + (first >= 0xE0) + (first >= 0xF0)
    point = first & (0x7F >> length)
    for step in range(1, length):
        point = (point << 6) | (int(data[np.uint64(at + step)]) & 0x3F)
    return point, length


@kernel
def count_class(data: Bytes, offsets: Counts, table: NDArray[np.bool_]) -> tuple[Counts, Counts]:
    """For each text, its characters that are in `table`, and all its characters."""
    counts = np.empty(len(offsets) - 1, np.int64)
    lengths = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        at, end = offsets[row], offsets[row + 1]
        count, length = 0, end - at
        while at < end:
            byte = data[np.uint64(at)]
            if byte < 0x80:
                count += table[byte]
                at += 1
            else:
                point, size = decode(data, at)
                count += table[point]
                length -= size - 1
                at += size
        counts[row], lengths[row] = count, length
    return counts, lengths


@kernel
def code_points(data: Bytes, offsets: Counts) -> tuple[NDArray[np.uint64], Counts]:
    """The texts' characters one after the other, and where each text's begin."""
    points = np.empty(offsets[-1] - offsets[0], np.uint64)
    bounds = np.zeros(len(offsets), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            point, size = int(data[np.uint64(at)]), 1
            if point >= 0x80:
                point, size = decode(data, at)
            points[np.uint64(count)] = point
            count += 1
            at += size
        bounds[row + 1] = count
    return points, bounds


@kernel
def measure_lines(data: Bytes, offsets: Counts) -> tuple[Counts, Counts, Counts]:
    """For each text cut as `str.splitlines` does: its lines, the longest one's length, its own length."""
    lines = np.zeros(len(offsets) - 1, np.int64)
    longest = np.zeros(len(offsets) - 1, np.int64)
    lengths = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(lines)):
        at, end = offsets[row], offsets[row + 1]
        length = line_start = 0
        while at < end:
            point, size = int(data[np.uint64(at)]), 1
            if not 0x1F <= point < 0x80:
                if point >= 0x80:
                    point, size = decode(data, at)
                if 0x0A <= point <= 0x0D or 0x1C <= point <= 0x1E or point in (0x85, 0x2028, 0x2029):
                    lines[row] += 1
                    longest[row] = max(longest[row], length - line_start)
                    if point == 0x0D and at + 1 < end and data[at + 1] == 0x0A:
                        size += 1
                        length += 1
                    line_start = length + 1
            length += 1
            at += size
        lines[row] += length > line_start
        longest[row] = max(longest[row], length - line_start)
        lengths[row] = length
    return lines, longest, lengths


class Substitution:
    """`str.translate` for replacements of at most three bytes, none longer than what it replaces."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        # An entry is one more than the replacement's length, with its bytes above that. 0 is no change.
        self.table = np.zeros(sys.maxunicode + 1, np.uint32)
        for character, replacement in replacements.items():
            encoded = replacement.encode()
            if len(encoded) > min(3, len(character.encode())):
                raise ValueError(f"{replacement!r} is too long to replace {character!r}")
            if replacement != character:
                self.table[ord(character)] = int.from_bytes(bytes([len(encoded) + 1]) + encoded, "little")

    def __call__(self, texts: Texts) -> pa.Array:
        data, offsets = text_buffers(texts)
        # Arrow's pool reuses its pages, whereas a fresh NumPy array of this size faults each one in.
        result = np.frombuffer(pa.allocate_buffer(int(offsets[-1] - offsets[0])), np.uint8)
        bounds = _substitute(data, offsets, self.table, result)
        return from_buffers(result, bounds, texts)


@kernel
def _substitute(data: Bytes, offsets: Counts, table: NDArray[np.uint32], result: Bytes) -> Counts:
    bounds = np.zeros(len(offsets), np.int64)
    written = 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            byte = data[np.uint64(at)]
            if byte < 0x80 and not table[byte]:
                result[np.uint64(written)] = byte
                written += 1
                at += 1
                continue
            point, size = decode(data, at) if byte >= 0x80 else (int(byte), 1)
            entry = int(table[point])
            length = (entry & 0xFF) - 1 if entry else size
            for step in range(length):
                result[written + step] = (entry >> (8 * step + 8)) & 0xFF if entry else data[at + step]
            written += length
            at += size
        bounds[row + 1] = written
    return bounds
