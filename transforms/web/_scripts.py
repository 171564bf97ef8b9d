"""Which kind of script most of a text is written in."""

from functools import cache

import numpy as np

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_letter
from transforms.shared.scanning import Bytes, Counts, Texts, decode
from transforms.shared.syllables import ALPHABETS, IDEOGRAPHS
from transforms.web._writing import LETTERS_PER_CHARACTER, Script

_NO_LETTER = len(Script)
_RANGES = {
    Script.LATIN: [(0, 0x300), (0x1D00, 0x1F00), (0xFB00, 0xFB07), (0xFF21, 0xFF5B), (0x1D400, 0x1D800)],
    Script.UNSPACED: [(block.start, block.stop) for block in ALPHABETS],
    Script.THAI: [(0x0E00, 0x0F00)],
    Script.CHINESE: [*IDEOGRAPHS, (0x3005, 0x3130), (0xFF66, 0xFFA0)],
    Script.KOREAN: [(0xAC00, 0xD7A4)],
}


def scripts_of(texts: Texts) -> list[Script]:
    """Latin for a text without letters."""
    letters = _count(*text_buffers(texts), _table())[:, :_NO_LETTER]
    weighed = letters * np.array([LETTERS_PER_CHARACTER.get(script, 1) for script in Script])
    return [*map(Script, weighed.argmax(axis=1).tolist())]


@cache
def _table() -> Bytes:
    table = np.full(len(is_letter()), Script.OTHER, np.uint8)
    for script, ranges in _RANGES.items():
        for first, end in ranges:
            table[first:end] = script
    table[~is_letter()] = _NO_LETTER
    return table


@kernel
def _count(data: Bytes, offsets: Counts, table: Bytes) -> Counts:
    counts = np.zeros((len(offsets) - 1, _NO_LETTER + 1), np.int64)
    for row in range(len(counts)):
        at, end, latin = offsets[row], offsets[row + 1], 0
        while at < end:
            byte = data[np.uint64(at)]
            if byte < 0x80:
                latin += table[byte] != _NO_LETTER
                at += 1
            else:
                point, size = decode(data, at)
                counts[row, table[point]] += 1
                at += size
        counts[row, 0] += latin
    return counts
