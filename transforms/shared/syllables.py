"""Puts spaces into scripts that are written without them, so that whatever counts words can read them.

True words would take a dictionary for each language. A syllable is a Chinese character, a kana, a Tibetan
syllable, or a Southeast Asian consonant with its vowels and marks. Two Chinese characters, or three other
syllables, say about as much as an English word.
"""

import unicodedata
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_letter, whitespace
from transforms.shared.scanning import Bytes, Counts, Texts, decode, from_buffers

IDEOGRAPHS = [(0x3400, 0x4DC0), (0x4E00, 0xA490), (0xF900, 0xFB00), (0x20000, 0x40000)]
"""With the Yi syllables."""
ALPHABETS = [
    range(0x0E00, 0x10A0),  # Thai, Lao, Tibetan, Burmese
    range(0x1780, 0x1800),  # Khmer
    range(0x1950, 0x19E0),  # Tai Le, New Tai Lue
    range(0x1A20, 0x1AB0),  # Tai Tham
    range(0x1B00, 0x1B80),  # Balinese
    range(0x3005, 0x3130),  # Kana, Bopomofo
    range(0xA980, 0xAA00),  # Javanese
    range(0xFF66, 0xFFA0),  # Half-width kana
]
TRAILING_LETTERS = "ะาำๅๆະາຳぁぃぅぇぉゃゅょァィゥェォャュョーｧｨｩｪｫｬｭｮｰﾞﾟ"
LEADING_VOWELS = "เแโใไເແໂໃໄ"
STACKING_MARKS = "\u1039\u17d2\u1a60\u1b44\ua9c0"
TIBETAN_SYLLABLE_DOT, ETHIOPIC_WORD_SPACE = 0x0F0B, 0x1361

OTHER, SPACE, LETTER, OPENS, CONTINUES, HOLDS_NEXT, IDEOGRAPH = 0, 1, 2, 4, 8, 16, 32
SIXTHS_OF_IDEOGRAPH, SIXTHS_OF_OTHER = 3, 2
"""How much of a word a syllable is."""


def by_syllable(texts: Texts) -> Texts:
    """Each syllable stands alone. An edit then changes no word but its own, as comparing texts requires."""
    return _spaced(texts, grouped=False)


def by_word(texts: Texts) -> Texts:
    """Syllables stand in twos or threes, with their punctuation and digits, so that limits on words hold."""
    return _spaced(texts, grouped=True)


def _spaced(texts: Texts, grouped: bool) -> Texts:
    data, offsets = text_buffers(texts)
    needs_spaces = _may_need_spaces(data, offsets)
    if not needs_spaces.any():
        return texts
    # A character of three bytes or more brings two spaces at most.
    room = offsets[-1] - offsets[0] + np.diff(offsets)[needs_spaces].sum()
    result = np.frombuffer(pa.allocate_buffer(int(room)), np.uint8)
    bounds = _insert_spaces(data, offsets, _kinds(), needs_spaces, grouped, result)
    return from_buffers(result, bounds, texts)


@cache
def _kinds() -> Bytes:
    kinds = is_letter() * np.uint8(LETTER)
    for first, end in IDEOGRAPHS:
        kinds[first:end] = OPENS | IDEOGRAPH
    for point in chain(*ALPHABETS):
        kinds[point] = {"L": OPENS, "M": CONTINUES}.get(unicodedata.category(chr(point))[0], OTHER)
    tibetan = kinds[0x0F00:0x1000]
    tibetan[tibetan != OTHER] |= HOLDS_NEXT
    kinds[[*map(ord, TRAILING_LETTERS)]] = CONTINUES
    kinds[[*map(ord, LEADING_VOWELS + STACKING_MARKS)]] |= HOLDS_NEXT
    kinds[[*map(ord, whitespace())]] = SPACE
    return kinds.astype(np.uint8)


@kernel
def _may_need_spaces(data: Bytes, offsets: Counts) -> NDArray[np.bool_]:
    """Goes by the ranges of bytes with which the syllables begin, which vectorizes."""
    chosen = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(chosen)):
        text, found = data[offsets[row] : offsets[row + 1]], False
        for at in range(len(text) - 1):
            first, second = text[np.uint64(at)], text[np.uint64(at + 1)]
            found |= (
                (first == 0xE0) & (second >= 0xB8)
                | ((first == 0xE1) | (first == 0xEA)) & (second < 0xB0)
                | (first >= 0xE3) & (first <= 0xE9)
                | (first == 0xEF) & ((second < 0xAC) | (second == 0xBD) | (second == 0xBE))
                | (first == 0xF0) & (second >= 0xA0)
            )
        chosen[row] = found
    return chosen


@kernel
def _insert_spaces(
    data: Bytes, offsets: Counts, kinds: Bytes, needs_spaces: NDArray[np.bool_], grouped: bool, result: Bytes
) -> Counts:
    bounds = np.zeros(len(offsets), np.int64)
    written = 0
    for row in range(len(needs_spaces)):
        at, end = offsets[row], offsets[row + 1]
        if not needs_spaces[row]:
            source, target = data[at:end], result[written:]
            for index in range(len(source)):
                target[index] = source[index]
            at, written = end, written + len(source)
        # `sixths` and `has_letter` describe the word so far.
        sixths, has_letter, in_syllable, previous, previous_point = 0, False, False, SPACE, 0
        while at < end:
            point, size = int(data[np.uint64(at)]), 1
            if point >= 0x80:
                point, size = decode(data, at)
            kind = int(np.int64(kinds[np.uint64(point)]))
            opens = kind & OPENS != 0 and not previous & HOLDS_NEXT
            continues = in_syllable and not opens and kind & (OPENS | CONTINUES) != 0
            if kind == SPACE or previous == SPACE or continues:
                cut = False
            elif previous_point == ETHIOPIC_WORD_SPACE:
                cut = True
            elif not grouped:
                cut = opens or in_syllable
            elif opens:
                is_after_pause = not in_syllable and previous_point != TIBETAN_SYLLABLE_DOT
                cut = has_letter or sixths >= 6 or (sixths > 0 and is_after_pause)
            else:
                cut = kind == LETTER and sixths > 0
            if cut:
                result[np.uint64(written)] = 0x20
                written += 1
            if cut or kind == SPACE:
                sixths, has_letter = 0, False
            if opens:
                sixths += SIXTHS_OF_IDEOGRAPH if kind & IDEOGRAPH else SIXTHS_OF_OTHER
            has_letter |= kind == LETTER
            in_syllable, previous, previous_point = opens or continues, kind, point
            for step in range(size):
                result[np.uint64(written + step)] = data[np.uint64(at + step)]
            at, written = at + size, written + size
        bounds[row + 1] = written
    return bounds
