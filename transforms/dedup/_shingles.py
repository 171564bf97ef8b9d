"""Hashes the windows of words or characters by which texts are compared.

Loops index with unsigned integers, which spares Numba's test for a negative index.
"""

import string

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.dedup._bits import ODD, count_bits, mix
from transforms.jit import kernel
from transforms.shared.scanning import from_buffers

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Offsets = NDArray[np.int64]

_STRETCH = 64
"""Word edges are found in this many bytes at once, as the bits of one integer."""
_LOW_BITS_TO_TOP_BYTE = np.uint64(0x0102040810204080)
_FNV_SEED, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


def without_punctuation(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    data, offsets = text_buffers(texts)
    return from_buffers(
        data[offsets[0] : offsets[-1]].tobytes().translate(_TO_SPACES), offsets - offsets[0], texts
    )


def shingles(texts: pa.Array | pa.ChunkedArray, size: int, by_character: bool) -> tuple[Hashes, Offsets]:
    """A 64-bit hash of every window of `size` words or characters. A shorter text is one shingle."""
    data, offsets = text_buffers(texts)
    used = data[offsets[0] : offsets[-1]]
    hashes = np.empty((len(used) if by_character else _count_gaps(used)) + 2 * len(texts), np.uint64)
    ends = np.zeros(len(offsets), np.int64)
    if by_character:
        _character_shingles(data, offsets, size, hashes, ends)
    else:
        room = (np.diff(offsets).max(initial=0) // _STRETCH + 2) * _STRETCH
        folded, solid = np.empty((2, room), np.uint8)
        chunks = np.ndarray(room - 7, np.uint64, folded, strides=1)
        edges = np.empty(room + _STRETCH, np.uint32)
        _word_shingles(data, offsets, size, folded, chunks, solid, edges, hashes, ends)
    return hashes[: ends[-1]], ends


def as_sets(hashes: Hashes, offsets: Offsets) -> tuple[Hashes, Offsets]:
    """Each text's shingles sorted, once each. `hashes` is overwritten."""
    longest, ends = np.diff(offsets).max(initial=0), np.zeros_like(offsets)
    _sort_distinct(hashes, offsets, np.empty(longest + 1, np.uint32), np.empty(longest, np.uint64), ends)
    return hashes[: ends[-1]], ends


@kernel
def _is_solid(byte: np.uint8) -> bool:
    """Anything but ASCII whitespace."""
    return bool((byte != np.uint8(32)) & (np.uint8(byte - np.uint8(9)) > np.uint8(4)))


@kernel
def _fold(byte: np.uint8) -> np.uint8:
    return np.uint8(byte | np.uint8(32)) if np.uint8(byte - np.uint8(65)) < np.uint8(26) else byte


@kernel
def _take_in(state: np.uint64, byte: np.uint64) -> np.uint64:
    """A step of FNV-1a, with the byte raised by one."""
    return (state ^ (byte + np.uint64(1))) * _FNV_PRIME


@kernel
def _count_gaps(data: Bytes) -> int:
    count = np.uint32(0)
    for at in range(len(data) - 1):
        count = np.uint32(count + (_is_solid(data[np.uint64(at)]) > _is_solid(data[np.uint64(at + 1)])))
    return int(count)


@kernel
def _character_shingles(data: Bytes, offsets: Offsets, size: int, hashes: Hashes, ends: Offsets) -> None:
    for text in range(len(offsets) - 1):
        units, count, state = hashes[ends[text] :], np.uint64(0), _FNV_SEED
        for byte in data[offsets[text] : offsets[text + 1]]:
            if byte >= 0x80:
                continues = byte < 0xC0 and count > 0
                state = _take_in(state if continues else _FNV_SEED, np.uint64(byte))
                count += np.uint64(not continues)
                units[count - np.uint64(1)] = state
            else:
                # Spaces cannot be predicted, so a space is written too, and then overwritten.
                units[count] = _take_in(_FNV_SEED, np.uint64(_fold(byte)))
                count += np.uint64(_is_solid(byte))
        ends[text + 1] = ends[text] + _hash_windows(units, int(np.int64(count)), size)


@kernel
def _word_shingles(
    data: Bytes,
    offsets: Offsets,
    size: int,
    folded: Bytes,
    chunks: Hashes,
    solid: Bytes,
    edges: NDArray[np.uint32],
    hashes: Hashes,
    ends: Offsets,
) -> None:
    """`chunks[i]` is the eight bytes from `folded[i]` on."""
    for text in range(len(offsets) - 1):
        source, units = data[offsets[text] : offsets[text + 1]], hashes[ends[text] :]
        for at in range(len(source)):
            byte = source[np.uint64(at)]
            folded[np.uint64(at)], solid[np.uint64(at)] = _fold(byte), _is_solid(byte)
        solid[len(source) : len(source) + _STRETCH] = 0
        words = _find_edges(solid.view(np.uint64), len(source) // _STRETCH + 1, edges) // 2
        _hash_words(chunks, edges, units[:words])
        ends[text + 1] = ends[text] + _hash_windows(units, words, size)


@kernel
def _find_edges(solid: Hashes, stretches: int, edges: NDArray[np.uint32]) -> int:
    """Notes where each word starts and ends. `solid` holds a flag in each of its bytes."""
    one = np.uint64(1)
    count = last = np.uint64(0)
    for stretch in range(stretches):
        flags = np.uint64(0)
        for part in range(8):
            eight = solid[np.uint64(8 * stretch + part)] * _LOW_BITS_TO_TOP_BYTE >> np.uint64(56)
            flags |= eight << np.uint64(8 * part)
        changes, last = flags ^ (flags << one | last), flags >> np.uint64(63)
        at, count = count, count + np.uint64(count_bits(changes))
        # Sixteen at a time, too many or not, since the processor cannot guess how many there are.
        while changes:
            for _ in range(16):
                edges[at] = _STRETCH * stretch + count_bits(~changes & (changes - one))
                changes &= changes - one
                at += one
    return int(np.int64(count))


@kernel
def _hash_words(chunks: Hashes, edges: NDArray[np.uint32], words: Hashes) -> None:
    """A word's length and its first and last eight bytes need no branch. Few words have more."""
    eight = np.uint64(8)
    for word in range(len(words)):
        start, end = np.uint64(edges[np.uint64(2 * word)]), np.uint64(edges[np.uint64(2 * word + 1)])
        taken = min(end - start, eight)
        beyond = eight * (eight - taken)
        state = mix((chunks[start] << beyond) + (end - start) * ODD)
        at = start + eight
        while at + eight < end:
            state, at = mix(state ^ chunks[at]), at + eight
        words[np.uint64(word)] = state + (chunks[end - taken] << beyond)


@kernel
def _hash_windows(units: Hashes, total: int, size: int) -> int:
    """Replaces the first `total` units with the hashes of their windows, and returns how many those are."""
    for index in range(total):
        units[index] = mix(units[index])
    # A window's hash is a polynomial of its units, so each follows from the one before.
    combined, leaving_factor = np.uint64(0), np.uint64(1)
    for index in range(min(size, total)):
        combined = combined * ODD + units[index]
        leaving_factor *= ODD
    windows = max(1, total - size + 1)
    for index in range(windows - 1):
        leaving, units[np.uint64(index)] = units[np.uint64(index)], combined
        combined = combined * ODD + (units[np.uint64(index + size)] - leaving * leaving_factor)
    units[windows - 1] = combined
    return windows


@kernel
def _sort_distinct(
    hashes: Hashes, offsets: Offsets, starts: NDArray[np.uint32], nearly_sorted: Hashes, ends: Offsets
) -> None:
    """Hashes are evenly spread, so their top bits alone put each within a few places of its own."""
    one, half = np.uint64(1), np.uint64(32)
    for text in range(len(offsets) - 1):
        values, result = hashes[offsets[text] : offsets[text + 1]], hashes[ends[text] :]
        slots = np.uint64(len(values))
        starts[: slots + one] = 0
        for value in values:
            starts[((value >> half) * slots >> half) + one] += 1
        total = np.uint32(0)
        for index in range(len(values)):
            total += starts[index]
            starts[index] = total
        for value in values:
            slot = (value >> half) * slots >> half
            nearly_sorted[starts[slot]] = value
            starts[slot] += 1
        count = np.uint64(0)
        for value in nearly_sorted[: len(values)]:
            place = count
            while place and result[place - one] > value:
                place -= one
            if not place or result[place - one] != value:
                while place <= count:
                    result[place], value = value, result[place]
                    place += one
                count += one
        ends[text + 1] = ends[text] + np.int64(count)
