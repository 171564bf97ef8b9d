"""Unicode's composed form (NFC), in which canonically equal texts have equal bytes."""

import sys
import unicodedata
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.scanning import Bytes, Counts, Texts, decode

# A table entry holds the character's combining class, and these flags above it.
COMBINING_CLASS, REPLACED, JOINS_BACK, TAKES_MORE = 0xFF, 0x100, 0x200, 0x400


def canonical(texts: Texts) -> Texts:
    """Python normalises only the texts that a quick pass cannot vouch for."""
    data, offsets = text_buffers(texts)
    suspects = _suspects(data, offsets)
    if not suspects.any():
        return texts
    doubtful = pa.array(_quick_check(data, offsets, _table(), suspects))
    if not doubtful.true_count:
        return texts
    composed = [unicodedata.normalize("NFC", text.as_py()) for text in texts.filter(doubtful)]
    return pc.replace_with_mask(texts, doubtful, pa.array(composed, texts.type))


@cache
def _table() -> NDArray[np.uint16]:
    table = np.zeros(sys.maxunicode + 1, np.uint16)
    # The rest are ideographs, Hangul syllables, private or unassigned.
    points = chain(range(0x3400), range(0xA000, 0xAC00), range(0xF900, 0x1F000), range(0x2F800, 0x2FA20))
    characters = [*map(chr, points)]
    for mark in filter(unicodedata.combining, characters):
        table[ord(mark)] = unicodedata.combining(mark)
    for character in filter(unicodedata.decomposition, characters):
        if not unicodedata.is_normalized("NFC", character):
            table[ord(character)] |= REPLACED
        elif not unicodedata.is_normalized("NFD", character):
            first, second = (int(part, 16) for part in unicodedata.decomposition(character).split())
            table[[first, ord(character)]] |= TAKES_MORE
            table[second] |= JOINS_BACK
    table[0x1160:0x1200] |= REPLACED  # Hangul vowels and finals compose by rule, not by table.
    return table


@kernel
def _suspects(data: Bytes, offsets: Counts) -> NDArray[np.bool_]:
    """The texts that may have a character with a class, `REPLACED` or `JOINS_BACK`.

    Latin, Greek, Cyrillic, Chinese, Japanese and Korean are cleared by ranges of bytes, which vectorizes.
    """
    suspects = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(suspects)):
        text = data[offsets[row] : offsets[row + 1]]
        highest = np.uint8(0)
        for at in range(len(text)):
            highest = max(highest, text[np.uint64(at)])
        if highest < 0xCC:
            continue
        found = _is_suspect(text[-2], text[-1], np.uint8(0))
        for at in range(len(text) - 2):
            found |= _is_suspect(text[np.uint64(at)], text[np.uint64(at + 1)], text[np.uint64(at + 2)])
        suspects[row] = found
    return suspects


@kernel
def _is_suspect(first: np.uint8, second: np.uint8, third: np.uint8) -> Any:
    return (
        (first >= 0xCC) & (first <= 0xCD)
        | (first >= 0xD6) & (first <= 0xE0)
        | ((first == 0xCE) | (first == 0xD2)) & (second <= 0x87) & (second >= 0x83)
        | (first == 0xE1) & ((second < 0xB8) | (second > 0xBB))
        | (first == 0xE2) & ((second == 0x80) & (third <= 0x81) | (second >= 0x83) & (second <= 0x8C))
        | (first == 0xE2) & (second >= 0xAB)
        | (first == 0xE3) & (second == 0x80) & (third >= 0xAA)
        | (first == 0xE3) & (second == 0x82) & (third >= 0x99) & (third <= 0x9A)
        | ((first == 0xEA) | (first == 0xEF)) & (second < 0xB0)
        | (first == 0xEF) & (second == 0xB8) & (third >= 0xA0)
        | (first == 0xF0) & (second != 0x9F)
    )


@kernel
def _quick_check(
    data: Bytes, offsets: Counts, table: NDArray[np.uint16], suspects: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """That of Unicode's annex 15, which here also passes a mark whose letter composes with nothing."""
    doubtful = np.zeros(len(suspects), np.bool_)
    for row in range(len(suspects)):
        at, end = offsets[row], offsets[row + 1]
        letter = last_class = 0
        while suspects[row] and at < end:
            if data[np.uint64(at)] < 0x80:
                at, letter, last_class = at + 1, TAKES_MORE, 0
                continue
            point, size = decode(data, at)
            at += size
            entry = np.int64(table[np.uint64(point)])
            own_class = entry & COMBINING_CLASS
            if entry and (
                entry & REPLACED or 0 < own_class < last_class or (entry & JOINS_BACK and letter & TAKES_MORE)
            ):
                doubtful[row] = True
                break
            letter, last_class = letter if own_class else int(entry), int(own_class)
    return doubtful
