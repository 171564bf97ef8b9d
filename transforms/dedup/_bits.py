"""Compiled arithmetic on 64-bit words."""

import numpy as np

from transforms.jit import kernel

ODD = np.uint64(0x9E3779B97F4A7C15)


@kernel
def mix(value: np.uint64) -> np.uint64:
    """One to one, and every bit bears on many others."""
    value = (value ^ (value >> np.uint64(32))) * ODD
    return value ^ (value >> np.uint64(29))


@kernel
def count_bits(bits: np.uint64) -> int:
    """The compiler makes one instruction of this."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))
