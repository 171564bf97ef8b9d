"""Finds words and sentences to cut out of texts, and cuts them so that the layout stays."""

import string
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_alphanumeric, is_script_mark, is_special, whitespace
from transforms.shared.scanning import Bytes, Counts, Texts, decode, from_buffers
from transforms.shared.syllables import ALPHABETS, IDEOGRAPHS

Spans = NDArray[np.int64]
"""Rows of a start and an end, in order. They count bytes in the data of `text_buffers`."""

SPACE, UNSPACED, SPECIAL, LETTER, STOP, CLOSER = 1, 2, 4, 8, 16, 32
PRIME = np.uint64(0xD6E8FEB86659FD93)
_SHORTENED = [*string.ascii_lowercase, *"mr mrs ms dr prof st fig eq sec no vol vs cf al pp".split()]  # noqa: SIM905
ABBREVIATIONS = np.array([int.from_bytes(word.encode()) for word in _SHORTENED], np.uint64)


@cache
def kinds() -> Bytes:
    table = is_special() * np.uint8(SPECIAL) | (is_alphanumeric() | is_script_mark()) * np.uint8(LETTER)
    table[0x300:0x370] |= LETTER
    wide_marks = (0x3001, 0x3005), (0xFF01, 0xFF10), (0xFF1A, 0xFF21)
    for first, end in chain(IDEOGRAPHS, wide_marks, ((each.start, each.stop) for each in ALPHABETS)):
        table[first:end] |= UNSPACED
    table[[*map(ord, ".!?…。！？।؟")]] |= STOP
    table[[*map(ord, "\"')’”」』）")]] |= CLOSER
    table[[*map(ord, whitespace())]] = SPACE
    return table.astype(np.uint8)


def without(texts: Texts, spans: Spans) -> Texts:
    """Each span takes the spaces on one side along, and a line that has nothing else left goes."""
    if not len(spans):
        return texts
    data, offsets = text_buffers(texts)
    result = np.frombuffer(pa.allocate_buffer(int(offsets[-1] - offsets[0])), np.uint8)
    return from_buffers(result, _cut(data, offsets, np.ascontiguousarray(spans), result), texts)


@kernel
def unwanted_words(data: Bytes, offsets: Counts, table: Bytes, least: int, most: int, hits: Spans) -> Spans:
    """The words of another length, and those with one of `hits` inside the special characters at their ends.

    A script without spaces has no words here, and parts those around it.
    """
    spans = np.empty((offsets[-1] - offsets[0] + 1, 2), np.int64)
    count = hit = 0
    for row in range(len(offsets) - 1):
        at, end, before = offsets[row], offsets[row + 1], SPACE
        while at < end:
            start, length, first, last, leading, trimmed, after, size = at, 0, end, at, 0, 0, SPACE, 0
            while at < end:
                point, size = int(data[np.uint64(at)]), 1
                if point >= 0x80:
                    point, size = decode(data, at)
                kind = int(np.int64(table[np.uint64(point)]))
                if kind & (SPACE | UNSPACED):
                    after = kind
                    break
                if not kind & SPECIAL:
                    if at < first:
                        first, leading = at, length
                    last, trimmed = at + size, length + 1 - leading
                at, length = at + size, length + 1
            is_short = length < least and not (before | after) & UNSPACED
            unwanted = is_short or (length > most and not least <= trimmed <= most)
            while hit < len(hits) and hits[hit, 0] < at:
                unwanted |= first <= hits[hit, 0] and hits[hit, 1] <= last
                hit += 1
            if unwanted and length:
                spans[count, 0], spans[count, 1] = start, at
                count += 1
            at, before = at + size, after
    return spans[:count]


@kernel
def sentences(
    data: Bytes, offsets: Counts, table: Bytes, points: NDArray[np.uint32], all_count: bool
) -> Spans:
    """Each sentence's start, end, row, hash and length. The last two are of its `points` less white space,
    and unless `all_count`, less the marks that stand before no digit."""
    found = np.empty((offsets[-1] - offsets[0] + 1, 5), np.int64)
    count, zero = 0, np.uint64(0)
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            start, last, length, digest, word, mark = end, at, 0, zero, zero, zero
            stop, has_letter = 0, False
            while at < end:
                point, size = int(data[np.uint64(at)]), 1
                if point >= 0x80:
                    point, size = decode(data, at)
                kind = int(np.int64(table[np.uint64(point)]))
                if stop and not kind & (STOP | CLOSER):
                    if stop & UNSPACED or kind & (SPACE | UNSPACED):
                        break
                    stop = 0
                at += size
                if kind == SPACE:
                    word = mark = zero
                    if point == 0x0A:
                        break
                    continue
                start, last, is_digit = min(start, at - size), at, 0x30 <= point <= 0x39
                if kind & STOP and has_letter and not (point == 0x2E and (word == ABBREVIATIONS).any()):
                    stop = kind
                if kind & LETTER or all_count:
                    digest = (
                        digest ^ np.uint64(points[np.uint64(point)]) ^ (mark if is_digit else zero)
                    ) * PRIME
                    digest, length = digest ^ digest >> np.uint64(32), length + 1
                if kind & LETTER:
                    word, mark = word << np.uint64(8) | np.uint64(min(point | 0x20, 0xFF)), zero
                    has_letter |= not is_digit
                else:
                    word, mark = zero, np.uint64(point) << np.uint64(32)
            if start < last:
                found[count, 0], found[count, 1], found[count, 2] = start, last, row
                found[count, 3], found[count, 4] = np.int64(digest), length
                count += 1
    return found[:count]


@kernel
def _cut(data: Bytes, offsets: Counts, spans: Spans, result: Bytes) -> Counts:
    bounds = np.zeros(len(offsets), np.int64)
    written = span = 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while True:
            is_last = span == len(spans) or spans[span, 0] >= end
            source, target = data[at : end if is_last else spans[span, 0]], result[written:]
            for index in range(len(source)):
                target[index] = source[index]
            written += len(source)
            if is_last:
                break
            at, span = spans[span, 1], span + 1
            follows_gap = written == bounds[row] or result[written - 1] <= 0x20
            while follows_gap and at < end and data[at] == 0x20:
                at += 1
            if at == end or data[at] == 0x0A or data[at] == 0x0D:
                while written > bounds[row] and (result[written - 1] == 0x20 or result[written - 1] == 0x09):
                    written -= 1
                if written == bounds[row] or result[written - 1] == 0x0A:
                    at += at < end and data[at] == 0x0D
                    at += at < end and data[at] == 0x0A
        bounds[row + 1] = written
    return bounds
