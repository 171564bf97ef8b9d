"""Perceptual hashes of 64 bits, equal to those of imagededup 0.3.3."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

Bits: TypeAlias = NDArray[np.bool_]


def image_hash(image: Image, method: str) -> str:
    size, bits = METHODS[method]
    # Grey comes after resizing: the other order rounds differently.
    grey = np.asarray(image.resize(size, Resampling.LANCZOS).convert("L"))
    return np.packbits(bits(grey)).tobytes().hex()


def _cosine(grey: NDArray[Any]) -> Bits:
    # On flat images rounding decides the bits, so no other way of computing the transform will do.
    from scipy.fft import dct

    low = dct(dct(grey, axis=0), axis=1)[:8, :8]
    return np.asarray(low >= np.median(low.ravel()[1:]))


def _wavelet(grey: NDArray[Any]) -> Bits:
    """Five levels of Haar approximation, in PyWavelets' order of operations, since rounding breaks ties."""
    low = grey / 255
    for _ in range(2 * 5):
        scaled = low * np.sqrt(0.5)
        low = (scaled[0::2] + scaled[1::2]).T
    return np.asarray(low >= np.median(low))


METHODS: dict[str, tuple[tuple[int, int], Callable[[NDArray[Any]], Bits]]] = {
    "phash": ((32, 32), _cosine),
    "whash": ((256, 256), _wavelet),
    "dhash": ((9, 8), lambda grey: grey[:, 1:] > grey[:, :-1]),
    "ahash": ((8, 8), lambda grey: grey >= grey.mean()),
}
