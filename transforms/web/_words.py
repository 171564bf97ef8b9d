"""Cuts text into words and sentences as spaCy's blank English pipeline does, to within about 1%.

datatrove's limits were tuned on those words: a mark is one, and hyphens and contractions part them.
"""

import sys
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.jit import kernel
from transforms.shared.characters import every_character, is_alphanumeric, is_letter, whitespace
from transforms.shared.scanning import Counts, Texts, code_points, slices
from transforms.web._punctuation import OTHER_TERMINAL, PUNCTUATION, TERMINAL

Points = NDArray[np.uint64]
Flags = NDArray[np.uint16]

SPACE, WORD, LETTER, DIGIT, UPPER, LOWER = 1, 2, 4, 8, 16, 32
CONTENT, ENDS_SENTENCE, OPENS_SENTENCE = 64, 128, 256
"""`CONTENT` is whatever datatrove does not call punctuation, `OPENS_SENTENCE` whatever Unicode does not."""

_ABBREVIATIONS = """Mr Mrs Ms Dr Prof St Jr Inc Corp Co Ltd Bros Mt vs Gov Sen Rep Gen Rev Adm
Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Calif Fla Mass Mich"""
_SHORTENED = tuple(int.from_bytes(word.encode()) for word in _ABBREVIATIONS.split())
_CONTRACTED = tuple(int.from_bytes(word.encode()) for word in ("s", "S", "t", "d", "m", "re", "ve", "ll"))
_SCHEMES = (int.from_bytes(b"http"), int.from_bytes(b"https"))
_DOT, _HYPHEN, _SLASH, _COLON, _COMMA, _AT, _AMPERSAND, _APOSTROPHE, _CURLY_APOSTROPHE = map(ord, ".-/:,@&'’")
_JOINERS = "\u00ad\u200c\u200d\u0f0b_"
_ETHIOPIC_WORD_SPACE = 0x1361
_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class Words(NamedTuple):
    """The words of some texts, one after the other."""

    starts: Counts
    """In characters, from the start of the word's own text."""
    lengths: Counts
    hashes: Points
    flags: Flags
    """Those of all the word's characters."""
    bounds: Counts
    """Where each text's words begin."""

    def total(self, amounts: NDArray[np.bool_] | Counts) -> Counts:
        """The sum over each text's words."""
        return np.diff(np.concatenate([[0], np.cumsum(amounts)])[self.bounds])


def words_of(texts: Texts) -> Iterator[Words]:
    """For a few texts at a time."""
    for data, offsets in slices(texts):
        yield Words(*_split(*code_points(data, offsets), _character_flags()))


def hashes_of(words: list[str]) -> Points:
    """What `Words.hashes` holds for each of these."""
    found = [
        _hash(points[start:end])
        for points, bounds in (code_points(*each) for each in slices(pa.array(words, pa.string())))
        for start, end in pairwise(bounds)
    ]
    return np.array(found, np.uint64)


@kernel
def sentence_starts(lengths: Counts, flags: Flags, bounds: Counts) -> NDArray[np.bool_]:
    """Whether each word begins a sentence."""
    begins = np.zeros(len(flags), np.bool_)
    for row in range(len(bounds) - 1):
        has_ended = False
        for word in range(bounds[row], bounds[row + 1]):
            if word == bounds[row] or (has_ended and flags[word] & OPENS_SENTENCE):
                begins[word], has_ended = True, False
            if lengths[word] == 1 and flags[word] & ENDS_SENTENCE:
                has_ended = True
    return begins


@cache
def _character_flags() -> Flags:
    characters = every_character()
    flags = np.full(sys.maxunicode + 1, CONTENT | OPENS_SENTENCE, np.uint16)
    flags[is_alphanumeric()] |= WORD
    flags[is_letter()] |= LETTER
    flags[np.strings.isdecimal(characters)] |= DIGIT
    flags[np.strings.isupper(characters)] |= UPPER
    flags[np.strings.islower(characters)] |= LOWER
    # No marks or punctuation lie above the first two planes, bar variation selectors.
    for point in np.flatnonzero(~is_alphanumeric()[:0x1F000]).tolist():
        if (category := unicodedata.category(chr(point))[0]) == "M":
            flags[point] |= WORD
        elif category == "P":
            flags[point] ^= OPENS_SENTENCE
    flags[[*map(ord, _JOINERS)]] |= WORD
    flags[[*map(ord, TERMINAL + PUNCTUATION)]] &= ~np.uint16(CONTENT)
    flags[[*map(ord, TERMINAL + OTHER_TERMINAL)]] |= ENDS_SENTENCE
    flags[[*map(ord, whitespace()), _ETHIOPIC_WORD_SPACE]] = SPACE
    return flags


@kernel
def _split(points: Points, text_bounds: Counts, table: Flags) -> tuple[Counts, Counts, Points, Flags, Counts]:
    starts, lengths = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    hashes, flags = np.empty(len(points), np.uint64), np.empty(len(points), np.uint16)
    bounds, count = np.zeros(len(text_bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        # Spaces after the text spare every look ahead a test for its end.
        length = text_bounds[row + 1] - text_bounds[row]
        text, kinds = np.full(length + 4, 32, np.int32), np.full(length + 4, SPACE, np.uint16)
        for at in range(length):
            text[at] = points[text_bounds[row] + at]
            kinds[at] = table[text[at]]
        at = 0
        while at < length:
            if kinds[at] & SPACE:
                at += 1
                continue
            end = at
            while kinds[end] & WORD:
                end += 1
            if end == at or not kinds[end] & SPACE:
                end = _word_end(text, kinds, at, end) if end > at else _mark_end(text, kinds, at)
            value, seen = _ODD, 0
            for inside in range(at, end):
                value = mix(value, np.uint64(text[inside]))
                seen |= kinds[inside]
            starts[count], lengths[count], hashes[count], flags[count] = at, end - at, value, seen
            at, count = end, count + 1
        bounds[row + 1] = count
    return starts[:count], lengths[:count], hashes[:count], flags[:count], bounds


@kernel
def _word_end(text: NDArray[np.int32], kinds: Flags, start: int, end: int) -> int:
    """The end of the word that begins with the letters and digits from `start` to `end`."""
    spelling = _spelling(text, start, end)
    if spelling in _SCHEMES and text[end] == _COLON and text[end + 1] == _SLASH:
        while not kinds[end] & SPACE:
            end += 1
        while not (kinds[end - 1] & WORD or text[end - 1] == _SLASH):
            end -= 1
        return end
    if text[end] == _DOT and text[end + 1] != _DOT:
        initials = start
        while kinds[initials] & LETTER and text[initials + 1] == _DOT:
            initials += 2
        if initials - start > 2 or (initials > start and kinds[start] & UPPER):
            return initials
        if spelling in _SHORTENED:
            return end + 1
    while kinds[end + 1] & WORD and _joins(text[end], kinds[end - 1], kinds[end + 1]):
        end += 1
        while kinds[end] & WORD:
            end += 1
    return end


@kernel
def _joins(mark: int, before: int, after: int) -> bool:
    if mark == _DOT:
        return not (before & LOWER and after & UPPER)
    if mark == _HYPHEN:
        return after & DIGIT != 0 and before & DIGIT == 0
    if mark in (_COMMA, _COLON, _SLASH):
        return before & after & DIGIT != 0
    return mark in (_AT, _AMPERSAND)


@kernel
def _mark_end(text: NDArray[np.int32], kinds: Flags, start: int) -> int:
    """The end of the word that begins with neither a letter nor a digit."""
    mark, end = text[start], start + 1
    if mark in (_DOT, _HYPHEN):
        while text[end] == mark:
            end += 1
    elif mark in (_AT, _APOSTROPHE, _CURLY_APOSTROPHE):
        while kinds[end] & WORD:
            end += 1
        if mark != _AT and _spelling(text, start + 1, end) not in _CONTRACTED:
            return start + 1
    return end


@kernel
def _spelling(text: NDArray[np.int32], start: int, end: int) -> int:
    """A short ASCII word's bytes as one number, else 0."""
    value = 0
    for at in range(start, end):
        if text[at] >= 0x80 or at - start >= 7:
            return 0
        value = value << 8 | text[at]
    return value


@kernel
def _hash(points: Points) -> np.uint64:
    value = _ODD
    for point in points:
        value = mix(value, point)
    return value


@kernel
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state + value) * _ODD
    return product ^ product >> _HALF
