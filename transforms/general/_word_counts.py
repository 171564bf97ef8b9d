"""Counts the words of a batch: in lower case, and parted by whitespace and punctuation."""

import string

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.canonical import canonical
from transforms.shared.syllables import by_syllable

_LETTERS = r"[^\s\x1c-\x1f\u200b\p{P}$+<=>^`|~]+"
WORD = regex.compile(rf"{_LETTERS}(?:(?:[-_'’]|(?<=[0-9])[.,](?=[0-9])){_LETTERS})*")

# The kernel applies `WORD` to ASCII. A mark stays in a word if both its neighbours are of the kind it joins.
_LETTER, _DIGIT = 1, 2
_KINDS = np.full(256, _LETTER, np.uint8)
_KINDS[[code for code in range(128) if chr(code).isspace() or chr(code) in string.punctuation]] = 0
_KINDS[list(string.digits.encode())] |= _DIGIT
_JOINS = np.zeros(256, np.uint8)
_JOINS[list(b"-_'")], _JOINS[list(b".,")] = _LETTER, _DIGIT
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)


def count_words(texts: pa.ChunkedArray) -> pl.DataFrame:
    """A word may have several rows, which the caller adds up."""
    data, offsets = text_buffers(by_syllable(canonical(texts)))
    size = offsets[-1] - offsets[0]
    letters, ends = np.empty(size + 1, np.uint8), np.zeros(size // 2 + len(texts) + 2, np.int64)
    count = _split(data, offsets, letters, ends)
    words = pa.LargeStringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(letters))
    distinct, counts = words.value_counts().flatten()
    frame = pl.DataFrame({"word": distinct, "count": counts})
    is_ascii = pl.Series(pc.string_is_ascii(distinct))
    # Case, spaces and marks beyond ASCII are dealt with once for each distinct word.
    others = frame.filter(~is_ascii).iter_rows()
    rest = [(part.lower(), times) for word, times in others for part in WORD.findall(word)]
    return pl.concat([frame.filter(is_ascii), pl.DataFrame(rest, frame.schema, orient="row")], rechunk=True)


@kernel
def _split(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], letters: NDArray[np.uint8], ends: NDArray[np.int64]
) -> int:
    one = np.uint64(1)
    words = length = start = np.uint64(0)
    for text in range(len(offsets) - 1):
        source, before = data[offsets[text] : offsets[text + 1]], np.uint8(0)
        for at in range(len(source)):
            byte = source[np.uint64(at)]
            after = _KINDS[source[np.uint64(at + 1)]] if at + 1 < len(source) else np.uint8(0)
            kind = _KINDS[byte]
            stays = (kind | _JOINS[byte] & before & after) != 0
            letters[length] = _LOWER[byte]
            length += np.uint64(stays)
            ends[words + one] = length
            words += np.uint64((not stays) & (length > start))
            start, before = start if stays else length, kind
        words += np.uint64(length > start)
        start = length
    return int(np.int64(words))
