"""Counts the words of a batch: lower case, without ASCII punctuation, split on whitespace."""

import string

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.casing import lowered_where
from transforms.columns import text_buffers
from transforms.jit import kernel

_SPACE, _PUNCTUATION, _LETTER = 0, 1, 2
_KINDS = np.full(256, _LETTER, np.uint8)
_KINDS[[code for code in range(128) if chr(code).isspace()]] = _SPACE
_KINDS[list(string.punctuation.encode())] = _PUNCTUATION
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)


def count_words(texts: pa.ChunkedArray) -> pl.DataFrame:
    """A word may have several rows, which the caller adds up."""
    data, offsets = text_buffers(_with_sigma_lowered(texts))
    size = offsets[-1] - offsets[0]
    letters, ends = np.empty(size + 1, np.uint8), np.zeros(size // 2 + len(texts) + 2, np.int64)
    count = _split(data, offsets, letters, ends)
    words = pa.LargeStringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(letters))
    distinct, counts = words.value_counts().flatten()
    frame = pl.DataFrame({"word": distinct, "count": counts})
    is_ascii = pl.Series(pc.string_is_ascii(distinct))
    # Case and spaces beyond ASCII are dealt with once for each distinct word, by Python's own rules.
    rest = [(part, n) for word, n in frame.filter(~is_ascii).iter_rows() for part in word.lower().split()]
    return pl.concat([frame.filter(is_ascii), pl.DataFrame(rest, frame.schema, orient="row")], rechunk=True)


def _with_sigma_lowered(texts: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Whether Σ becomes ς depends on the punctuation beside it, so that must still be there."""
    has_sigma = pl.Series(texts).str.contains("Σ", literal=True).fill_null(False).to_arrow()
    return lowered_where(texts, has_sigma)


@kernel
def _split(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], letters: NDArray[np.uint8], ends: NDArray[np.int64]
) -> int:
    one = np.uint64(1)
    words = length = start = np.uint64(0)
    for text in range(len(offsets) - 1):
        for byte in data[offsets[text] : offsets[text + 1]]:
            kind = _KINDS[byte]
            letters[length] = _LOWER[byte]
            length += np.uint64(kind == _LETTER)
            ends[words + one] = length
            words += np.uint64((kind == _SPACE) & (length > start))
            start = length if kind == _SPACE else start
        words += np.uint64(length > start)
        start = length
    return int(np.int64(words))
