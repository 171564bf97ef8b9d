"""MinHash signatures, and the band keys and sketches that propose candidates."""

import numpy as np
from numpy.typing import NDArray

from transforms.dedup._bits import mix
from transforms.dedup._shingles import Hashes, Offsets
from transforms.jit import kernel

Signatures = NDArray[np.uint32]

SKETCH_BITS = 128
_BLOCK, _VECTOR = 4096, 64
_BAND_SALT = np.uint64(0x100000001B3)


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
            part = hashes[start : min(start + _BLOCK, offsets[text + 1])]
            length = len(part)
            for index in range(length):
                # MurmurHash3's 32-bit finalizer.
                value = np.uint32(part[np.uint64(index)] >> np.uint64(32))
                value = np.uint32((value ^ (value >> 16)) * np.uint32(0x85EBCA6B))
                value = np.uint32((value ^ (value >> 13)) * np.uint32(0xC2B2AE35))
                block[index] = value ^ (value >> 16)
            # The longer loop goes inside, and every cast back to 32 bits lets it vectorize.
            if length < _VECTOR:
                for index in range(length):
                    value = block[index]
                    for slot in range(len(factors)):
                        minima[slot] = min(minima[slot], np.uint32(factors[slot] * value + terms[slot]))
            else:
                # A repeated value changes no minimum, and spares the slow end of the vectorized loop.
                padded = -(-length // _VECTOR) * _VECTOR
                block[length:padded] = block[0]
                for slot in range(len(factors)):
                    least, factor, term = minima[slot], factors[slot], terms[slot]
                    for index in range(padded):
                        least = min(least, np.uint32(factor * block[index] + term))
                    minima[slot] = least


@kernel
def _condense(signature: Signatures, rows: int, bands: Hashes, sketches: Hashes) -> None:
    for text in range(len(signature)):
        for band in range(bands.shape[1]):
            key = np.uint64(band + 1) * _BAND_SALT
            for slot in range(band * rows, (band + 1) * rows):
                key = mix(key ^ np.uint64(signature[text, slot]))
            bands[text, band] = key
        for slot in range(min(SKETCH_BITS, signature.shape[1])):
            # A minhash's own low bit would be the same under every permutation.
            bit = mix(np.uint64(signature[text, slot])) >> np.uint64(63)
            sketches[text, slot >> 6] |= bit << np.uint64(slot & 63)
