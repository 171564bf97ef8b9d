"""SimHash over MD5 hashes of overlapping windows, and the search for hashes that differ in few bits."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from transforms.dedup._bits import count_bits
from transforms.jit import kernel

BOUNDARY = 0xFF
"""No UTF-8 text holds this byte. It parts two tokens, and is hashed as a space."""
BY_CHARACTER, BY_SPACE, BY_BOUNDARY = range(3)
CUTS = {"character": BY_CHARACTER, "space": BY_SPACE, "punctuation": BY_BOUNDARY}
FEW_WINDOWS = 4
"""A text with no more is hashed whole. So few votes often tie, which draws unrelated hashes towards 0."""

# MD5 (RFC 1321) is compiled here because a call to hashlib for each window takes five times as long.
_SINES = np.array([int(abs(math.sin(step + 1)) * 2**32) for step in range(64)], np.int64)
_SHIFTS = np.array([[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]], np.int64)
_WORD = 0xFFFFFFFF


@kernel
def simhash(text: NDArray[np.uint8], cut: int, window: int) -> np.uint64:
    """A bit is set where most windows' hashes have it. A text with no token gives 0."""
    # The tokens, with one space between them unless they are characters, and where each begins.
    joined, starts = np.empty(len(text) + 1, np.uint8), np.zeros(len(text) + 2, np.int32)
    length = tokens = 0
    for byte in text:
        if cut == BY_CHARACTER:
            starts[tokens] = length
            tokens += byte & 0xC0 != 0x80
        elif byte == (0x20 if cut == BY_SPACE else BOUNDARY):
            if cut == BY_SPACE and length == starts[tokens]:
                continue
            byte = np.uint8(0x20)
            tokens += 1
            starts[tokens] = length + 1
        joined[length] = byte
        length += 1
    gap = int(cut != BY_CHARACTER)
    if cut == BY_BOUNDARY or (cut == BY_SPACE and length > starts[tokens]):
        tokens += 1
        length += 1
    starts[tokens] = length

    votes, block = np.zeros(64, np.uint32), np.empty(64, np.uint8)
    if tokens - window < FEW_WINDOWS:
        window = max(tokens, 1)
    windows = tokens - window + 1
    for first in range(windows):
        digest = _md5_head(joined, starts[first], starts[first + window] - gap, block)
        for bit in range(64):
            votes[bit] += np.uint32(digest >> np.uint64(bit) & np.uint64(1))
    result = np.uint64(0)
    for bit in range(64):
        result |= np.uint64(2 * np.int64(votes[bit]) > windows) << np.uint64(bit)
    return result


@kernel
def _md5_head(data: NDArray[np.uint8], start: int, end: int, block: NDArray[np.uint8]) -> np.uint64:
    """The first 8 bytes of the digest of `data[start:end]`, as a big-endian number."""
    words = block.view(np.uint32)
    state_a, state_b, state_c, state_d = 0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476
    for at in range(start, end + 9, 64):
        words[:] = 0
        for index in range(min(64, end - at)):
            block[index] = data[np.uint64(at + index)]
        if 0 <= end - at < 64:
            block[end - at] = 0x80
        if end - at < 56:
            words[14], words[15] = (end - start) << 3 & _WORD, (end - start) >> 29
        a, b, c, d = state_a, state_b, state_c, state_d
        for step in range(16):
            a, b, c, d = d, _md5_step(a + words[step], b, d ^ (b & (c ^ d)), step), b, c
        for step in range(16, 32):
            a, b, c, d = d, _md5_step(a + words[5 * step + 1 & 15], b, c ^ (d & (b ^ c)), step), b, c
        for step in range(32, 48):
            a, b, c, d = d, _md5_step(a + words[3 * step + 5 & 15], b, b ^ c ^ d, step), b, c
        for step in range(48, 64):
            a, b, c, d = d, _md5_step(a + words[7 * step & 15], b, c ^ (b | ~d), step), b, c
        state_a, state_b, state_c, state_d = state_a + a, state_b + b, state_c + c, state_d + d
    head = 0
    for index in range(4):
        head |= (state_a >> 8 * index & 0xFF) << 56 - 8 * index | (
            state_b >> 8 * index & 0xFF
        ) << 24 - 8 * index
    return np.uint64(head)


@kernel
def _md5_step(total: int, b: int, mixed: int, step: int) -> Any:
    """Only the low 32 bits of the arguments and the result count."""
    value, shift = np.uint32(total + _SINES[step] + mixed), np.uint32(_SHIFTS[step >> 4, step & 3])
    return b + np.int64(np.uint32(value << shift | value >> np.uint32(32 - shift)))


@kernel
def link_near(
    keys: NDArray[np.uint64], hashes: NDArray[np.uint64], distance: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pairs of rows with equal (sorted) keys and near hashes: just enough to connect all that are linked.

    A row is compared only with those that no search has reached, so near copies take linear time.
    """
    rows, hashes = np.arange(len(keys)), hashes.copy()
    left, right = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    links = reached = end = 0
    for current in range(len(keys)):
        while end < len(keys) and keys[end] == keys[current]:
            end += 1
        reached = max(reached, current + 1)
        own = hashes[current]
        for other in range(reached, end):
            if count_bits(own ^ hashes[np.uint64(other)]) <= distance:
                left[links], right[links] = rows[current], rows[other]
                links += 1
                rows[reached], rows[other] = rows[other], rows[reached]
                hashes[reached], hashes[other] = hashes[other], hashes[reached]
                reached += 1
    return left[:links], right[:links]
