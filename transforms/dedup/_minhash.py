"""Shingles, MinHash signatures, and the band keys and sketches that propose candidates."""

from importlib.metadata import version
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from platformdirs import user_cache_path

from transforms.columns import text_buffers
from transforms.jit import kernel

Hashes = NDArray[np.uint64]
Offsets = NDArray[np.int64]
Signatures = NDArray[np.uint32]

SKETCH_BITS = 128
_BLOCK = 4096
_FNV_SEED, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_ODD = np.uint64(0x9E3779B97F4A7C15)
# Zero for ASCII whitespace. Any other byte is case-folded and raised by one, so that NUL is no space.
_FOLDED = np.array([0 if bytes([b]).isspace() else bytes([b]).lower()[0] + 1 for b in range(256)], np.uint64)
# Masks of all ones or zeros, by byte.
_SOLID = -(_FOLDED != 0).astype(np.uint64)
_WITHIN_CHARACTER = -(np.arange(256) >> 6 == 0b10).astype(np.uint64)


def shingles(texts: pa.Array | pa.ChunkedArray, size: int, by_character: bool) -> tuple[Hashes, Offsets]:
    """A 64-bit hash of every window of `size` words or characters. A shorter text is one shingle."""
    data, offsets = text_buffers(texts)
    # Only the pages that are written take memory.
    hashes = np.empty(offsets[-1] - offsets[0] + len(texts) + 1, np.uint64)
    ends = np.zeros(len(offsets), np.int64)
    _hash_shingles(data, offsets, size, _WITHIN_CHARACTER if by_character else _SOLID, hashes, ends)
    return hashes[: ends[-1]], ends


def as_sets(hashes: Hashes, offsets: Offsets) -> tuple[Hashes, Offsets]:
    """Each text's shingles sorted, once each. `hashes` is overwritten."""
    longest, ends = np.diff(offsets).max(initial=0), np.zeros_like(offsets)
    _sort_distinct(hashes, offsets, np.empty(longest + 1, np.uint32), np.empty(longest, np.uint64), ends)
    return hashes[: ends[-1]], ends


def draw_permutations(count: int, seed: int) -> Signatures:
    """datasketch's. They are kept on disk, since importing it loads much of SciPy in every worker."""
    cache = user_cache_path("dpk-assets", ensure_exists=True)
    path = cache / f"permutations-{version('datasketch')}-{count}-{seed}.npy"
    try:
        return np.asarray(np.load(path))
    except (OSError, EOFError, ValueError):
        from datasketch import MinHash

        drawn = np.asarray(MinHash(count, seed, scheme="affine32").permutations)
        np.save(staged := cache / f"{uuid4().hex}.npy", drawn)
        staged.replace(path)
        return drawn


def signatures(hashes: Hashes, offsets: Offsets, permutations: Signatures) -> Signatures:
    """What datasketch's `affine32` scheme gives for the top 32 bits of each shingle's hash."""
    result = np.full((len(offsets) - 1, permutations.shape[1]), 0xFFFFFFFF, np.uint32)
    _minimize(
        hashes, offsets, permutations[0].copy(), permutations[1].copy(), np.empty(_BLOCK, np.uint32), result
    )
    return result


def bands_and_sketches(signature: Signatures, rows: int) -> tuple[Hashes, Hashes]:
    """A key for each band of `rows` minhashes, and two words that hold one bit of each minhash.

    Two texts of similarity J agree in about (1 + J) / 2 of those bits.
    """
    bands = np.empty((len(signature), signature.shape[1] // rows), np.uint64)
    sketches = np.zeros((len(signature), SKETCH_BITS // 64), np.uint64)
    _condense(signature, rows, bands, sketches)
    return bands, sketches


@kernel
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * _ODD
    return value ^ (value >> np.uint64(29))


@kernel
def _hash_shingles(
    data: NDArray[np.uint8], offsets: Offsets, size: int, may_continue: Hashes, hashes: Hashes, ends: Offsets
) -> None:
    zero = np.uint64(0)
    for text in range(len(offsets) - 1):
        units = hashes[ends[text] :]
        count, state, inside = zero, _FNV_SEED, zero
        # Whether a byte ends a word cannot be predicted, so this selects with masks and does not branch.
        for byte in data[offsets[text] : offsets[text + 1]]:
            folded, continues = _FOLDED[byte], inside & may_continue[byte]
            units[count] = state
            count -= inside & ~continues
            state = ((state & continues) ^ (_FNV_SEED & ~continues ^ folded)) * _FNV_PRIME
            inside = _SOLID[byte]
        units[count] = state
        total = int(np.int64(count - inside))
        for index in range(total):
            units[index] = _mix(units[index])
        # A window's hash is a polynomial of its units, so each follows from the one before.
        combined, leaving_factor = np.uint64(0), np.uint64(1)
        for index in range(min(size, total)):
            combined = combined * _ODD + units[index]
            leaving_factor *= _ODD
        windows = max(1, total - size + 1)
        for index in range(windows - 1):
            leaving, units[index] = units[index], combined
            combined = combined * _ODD + (units[np.uint64(index + size)] - leaving * leaving_factor)
        units[windows - 1] = combined
        ends[text + 1] = ends[text] + windows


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


@kernel
def _minimize(
    hashes: Hashes,
    offsets: Offsets,
    factors: Signatures,
    terms: Signatures,
    block: Signatures,
    result: Signatures,
) -> None:
    for text in range(len(offsets) - 1):
        minima = result[text]
        for start in range(offsets[text], offsets[text + 1], _BLOCK):
            length = min(_BLOCK, offsets[text + 1] - start)
            for index in range(length):
                # MurmurHash3's 32-bit finalizer.
                value = np.uint32(hashes[start + index] >> np.uint64(32))
                value = np.uint32((value ^ (value >> 16)) * np.uint32(0x85EBCA6B))
                value = np.uint32((value ^ (value >> 13)) * np.uint32(0xC2B2AE35))
                block[index] = value ^ (value >> 16)
            # The longer loop goes inside, and every cast back to 32 bits lets it vectorize.
            if length < len(factors):
                for index in range(length):
                    value = block[index]
                    for slot in range(len(factors)):
                        minima[slot] = min(minima[slot], np.uint32(factors[slot] * value + terms[slot]))
            else:
                for slot in range(len(factors)):
                    least, factor, term = minima[slot], factors[slot], terms[slot]
                    for index in range(length):
                        least = min(least, np.uint32(factor * block[index] + term))
                    minima[slot] = least


@kernel
def _condense(signature: Signatures, rows: int, bands: Hashes, sketches: Hashes) -> None:
    for text in range(len(signature)):
        for band in range(bands.shape[1]):
            key = np.uint64(band + 1) * _FNV_PRIME
            for slot in range(band * rows, (band + 1) * rows):
                key = _mix(key ^ np.uint64(signature[text, slot]))
            bands[text, band] = key
        for slot in range(min(SKETCH_BITS, signature.shape[1])):
            # A minhash's own low bit would be the same under every permutation.
            bit = _mix(np.uint64(signature[text, slot])) >> np.uint64(63)
            sketches[text, slot >> 6] |= bit << np.uint64(slot & 63)
