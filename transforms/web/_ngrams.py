"""The characters in repeated runs of words, counted as datatrove counts them."""

import numpy as np
from numpy.typing import NDArray

from transforms.jit import kernel
from transforms.shared.scanning import Counts
from transforms.web._words import Points, mix

_HALF = np.uint64(32)


@kernel
def repeated_characters(
    hashes: Points, lengths: Counts, bounds: Counts, longest: int, tops: Counts, duplicates: Counts
) -> tuple[Counts, Counts, Counts]:
    """Rows for the texts. For each length in `tops`, the commonest n-gram's characters, less spaces, and how
    often it occurs. For each in `duplicates`, the characters in n-grams that occurred before."""
    rows = len(bounds) - 1
    top_sizes, top_times = np.zeros((rows, len(tops)), np.int64), np.zeros((rows, len(tops)), np.int64)
    repeated = np.zeros((rows, len(duplicates)), np.int64)
    for row in range(rows):
        words = hashes[bounds[row] : bounds[row + 1]]
        before, grams = np.zeros(len(words) + 1, np.int64), np.zeros(len(words), np.uint64)
        for word in range(len(words)):
            before[word + 1] = before[word] + lengths[bounds[row] + word]
        size = 4
        while size < 3 * len(words):
            size *= 2
        table = np.empty(size, np.int32)
        for n in range(1, min(longest, len(words)) + 1):
            grams = grams[: len(words) - n + 1]
            for at in range(len(grams)):
                grams[at] = mix(grams[at], words[at + n - 1])
            for column in range(len(tops)):
                if tops[column] == n:
                    first, top_times[row, column] = _commonest(grams, table)
                    top_sizes[row, column] = before[first + n] - before[first]
            for column in range(len(duplicates)):
                if duplicates[column] == n:
                    repeated[row, column] = _duplicated(grams, n, before, table)
    return top_sizes, top_times, repeated


@kernel
def _commonest(grams: Points, table: NDArray[np.int32]) -> tuple[int, int]:
    """Where it first occurs, and how often. Of equals, the earliest."""
    table[:] = -1
    times, best = np.zeros(len(grams), np.int64), 0
    for at in range(len(grams)):
        times[_first_place(grams, at, table)] += 1
    for at in range(len(grams)):
        if times[at] > times[best]:
            best = at
    return best, times[best]


@kernel
def _duplicated(grams: Points, n: int, before: Counts, table: NDArray[np.int32]) -> int:
    table[:] = -1
    characters = at = 0
    while at < len(grams):
        if _first_place(grams, at, table) == at:
            at += 1
        else:
            characters += before[at + n] - before[at]
            at += n
    return characters


@kernel
def _first_place(grams: Points, at: int, table: NDArray[np.int32]) -> int:
    """Enters the n-gram in the hash table if it is new."""
    mask = len(table) - 1
    slot = int(np.int64(grams[at] >> _HALF)) & mask
    while table[slot] >= 0 and grams[table[slot]] != grams[at]:
        slot = slot + 1 & mask
    if table[slot] < 0:
        table[slot] = at
    return int(table[slot])
