"""Counts the overlapping windows of characters or words that occur more than once in a text.

Windows are compared by a 64-bit hash.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from transforms.jit import kernel
from transforms.shared.scanning import Counts

Hashes: TypeAlias = NDArray[np.uint64]

BASE = np.uint64(0x9E3779B97F4A7C15)
LONG_TEXT_WINDOWS = 1 << 20
"""From here on, sorting a text's windows takes less time and memory than a hash table."""


class Repetition(NamedTuple):
    """Numbers of windows in each text."""

    windows: Counts
    repeated: Counts
    """Those that occur more than once."""
    commonest: Counts
    """Those among the k commonest repeated ones, k being the square root of the number of distinct ones."""


def count_repetition(sequences: Iterable[tuple[Hashes, Counts]], width: int) -> Repetition:
    """`sequences` gives symbols, which are overwritten, and the bounds of each text among them."""
    leaving_factor = np.uint64(pow(int(BASE), width, 1 << 64))
    parts = []
    for symbols, bounds in sequences:
        windows = np.maximum(np.diff(bounds) - (width - 1), 0)
        _hash_windows(symbols, bounds, width, leaving_factor)
        is_long = windows >= LONG_TEXT_WINDOWS
        for row in np.flatnonzero(is_long):
            symbols[bounds[row] :][: windows[row]].sort()
        parts.append((windows, *_count_windows(symbols, bounds, windows, is_long)))
    return Repetition(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _hash_windows(symbols: Hashes, bounds: Counts, width: int, leaving_factor: np.uint64) -> None:
    """Replaces each symbol with the hash of the window that it starts."""
    for row in range(len(bounds) - 1):
        text = symbols[bounds[row] : bounds[row + 1]]
        rolling = leaving = np.uint64(0)
        for at in range(min(width - 1, len(text))):
            rolling = (rolling + text[at]) * BASE
        for at in range(len(text) - width + 1):
            rolling = (rolling + (text[np.uint64(at + width - 1)] - leaving)) * BASE
            leaving = text[np.uint64(at)] * leaving_factor
            text[np.uint64(at)] = rolling


@kernel
def _count_windows(
    hashes: Hashes, bounds: Counts, sizes: Counts, is_sorted: NDArray[np.bool_]
) -> tuple[Counts, Counts]:
    repeated = np.zeros(len(sizes), np.int64)
    commonest = np.zeros(len(sizes), np.int64)
    for row in range(len(sizes)):
        windows = sizes[row]
        if windows < 2:
            continue
        text = hashes[bounds[row] : bounds[row] + windows]
        counts = _runs_above_one(text) if is_sorted[row] else _counts_above_one(text)
        total = largest = 0
        for count in counts:
            total += count
            largest = count if count > largest else largest
        histogram = np.zeros(largest + 1, np.uint32)
        for count in counts:
            histogram[count] += 1
        repeated[row] = total
        wanted = int(np.sqrt(windows - total + len(counts)))
        for count in range(largest, 1, -1):
            taken = histogram[count] if histogram[count] < wanted else wanted
            commonest[row] += taken * count
            wanted -= taken
    return repeated, commonest


@kernel
def _counts_above_one(hashes: Hashes) -> NDArray[np.uint32]:
    """How often each repeated hash occurs."""
    bits = 1
    while 1 << bits < len(hashes) * 4:  # A sparse table is faster.
        bits += 1
    shift, mask, one = np.uint64(64 - bits), np.uint64((1 << bits) - 1), np.uint64(1)
    # A slot holds one more than the index at which its hash first occurred.
    slots = np.zeros(1 << bits, np.uint32)
    repeats = np.zeros(len(hashes) + 1, np.uint32)
    counts = np.empty(len(hashes) // 2 + 1, np.uint32)
    found = 0
    for at in range(len(hashes)):
        value = hashes[np.uint64(at)]
        slot = value >> shift
        while True:
            first = np.uint64(slots[slot])
            if not first:
                slots[slot] = at + 1
                break
            if hashes[first - one] == value:
                counts[np.uint64(found)] = first
                found += repeats[first] == 0
                repeats[first] += 1
                break
            slot = (slot + one) & mask
    for at in range(found):
        counts[at] = repeats[counts[at]] + 1
    return counts[:found]


@kernel
def _runs_above_one(hashes: Hashes) -> NDArray[np.uint32]:
    """`_counts_above_one` for sorted hashes."""
    counts = np.empty(len(hashes) // 2 + 1, np.uint32)
    found = start = 0
    for at in range(1, len(hashes) + 1):
        if at == len(hashes) or hashes[at] != hashes[start]:
            counts[found] = at - start
            found += at - start > 1
            start = at
    return counts[:found]
