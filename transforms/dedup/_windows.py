"""Hashes of every run of so many words, and the few anchors among them that winnowing picks.

A run's anchor is the least hash of the half-length runs inside it (Schleimer et al., "Winnowing", 2003).
Equal runs have equal anchors, so only a run whose anchor another document has too can be a repeat.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.dedup._bits import ODD, mix
from transforms.jit import kernel
from transforms.shared.scanning import Bytes, Counts, Texts
from transforms.shared.syllables import by_syllable

Hashes = NDArray[np.uint64]


class Windows(NamedTuple):
    """Those of one text, in order."""

    hashes: Hashes
    anchors: Hashes
    starts: Counts
    ends: Counts


def windows_of(texts: Texts, words: int) -> Iterator[Windows]:
    (data, offsets), (spaced, spaced_offsets) = text_buffers(texts), text_buffers(by_syllable(texts))
    for (start, end), (first, last) in zip(pairwise(offsets), pairwise(spaced_offsets), strict=True):
        yield Windows(*_windows(data[start:end], spaced[first:last], words))


@kernel
def _windows(text: Bytes, spaced: Bytes, words: int) -> tuple[Hashes, Hashes, Counts, Counts]:
    units, starts, ends, halves = _units(text, spaced)
    # The hash of units `a` to `b` is `sums[b] - sums[a] * powers[b - a]`.
    sums, powers = np.zeros(len(units) + 1, np.uint64), np.ones(2 * words + 1, np.uint64)
    for at in range(len(units)):
        sums[at + 1] = sums[at] * ODD + units[at]
    for at in range(2 * words):
        powers[at + 1] = powers[at] * ODD
    short = (words + 1) // 2
    grams = np.empty(max(len(units) - short + 1, 0), np.uint64)
    for at in range(len(grams)):
        grams[at] = mix(sums[at + short] - sums[at] * powers[short])

    hashes, anchors = np.empty(len(units), np.uint64), np.empty(len(units), np.uint64)
    stops = np.empty(len(units), np.int64)
    count = end = weight = 0
    least = -1
    while True:
        while weight < 2 * words and end < len(units):
            weight += halves[end]
            end += 1
        if weight < 2 * words:
            return hashes[:count], anchors[:count], starts[:count], stops[:count]
        newest = count + words - short
        if least < count:
            least = count
            for at in range(count, newest):
                if grams[at] <= grams[least]:
                    least = at
        if grams[newest] <= grams[least]:
            least = newest
        hashes[count] = mix(sums[end] - sums[count] * powers[end - count])
        anchors[count], stops[count] = grams[least], ends[end - 1]
        weight -= halves[count]
        count += 1


@kernel
def _units(text: Bytes, spaced: Bytes) -> tuple[Hashes, Counts, Counts, Counts]:
    """Each word or syllable's hash and place in `text`, and how many halves of a word it counts as.

    `spaced` is `text` with a space put between any two syllables.
    """
    room = len(spaced) // 2 + 1
    hashes = np.empty(room, np.uint64)
    starts, ends, halves = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    count = at = added = 0
    while at < len(spaced):
        if _is_space(spaced[at]):
            added += not _is_space(text[at - added])
            at += 1
            continue
        start, value = at, ODD
        while at < len(spaced) and not _is_space(spaced[np.uint64(at)]):
            value = mix(value + np.uint64(spaced[np.uint64(at)]))
            at += 1
        hashes[count], starts[count], ends[count] = value, start - added, at - added
        halves[count] = 1 if _may_be_syllable(spaced, start) else 2
        count += 1
    return hashes[:count], starts[:count], ends[:count], halves[:count]


@kernel
def _may_be_syllable(text: Bytes, at: int) -> bool:
    """By its own first character, so that a unit weighs the same wherever it stands."""
    if text[at] < 0xE0:
        return False
    block = (int(text[at]) & 0x0F) << 6 | int(text[at + 1]) & 0x3F
    # In steps of 64 code points: Thai to Burmese, Khmer, and kana to Yi.
    return text[at] < 0xF0 and (0x38 <= block < 0x42 or 0x5E <= block < 0x60 or 0xC0 <= block < 0x292)


@kernel
def _is_space(byte: int) -> bool:
    return byte == 0x20 or 0x09 <= byte <= 0x0D
