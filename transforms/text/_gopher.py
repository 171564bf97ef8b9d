"""Compiled loops for `doc_quality`. Words, lines, paragraphs and n-grams are compared by 64-bit hash."""

from functools import cache
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_letter, whitespace

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Numbers = NDArray[np.int32]
Floats = NDArray[np.float64]

BULLETS = "•‣⁃◦▪▫●○■□-*"
STOP_WORDS = ("the", "be", "to", "of", "and", "that", "have", "with")

_SPACE, _LINE_BREAK, _LETTER, _BULLET = 1, 2, 4, 8
_STOP_CODES = tuple(int.from_bytes(word.encode()) for word in STOP_WORDS)
_NO_STOP_WORD = 1 << 40
_ELLIPSIS = ord("…")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# In a kernel, `int` leaves a value unsigned, and mixing it with a signed one gives a float.
_signed = cast(type[int], np.int64)


def measure(texts: pa.ChunkedArray, width: int) -> Floats:
    """A row of measures for each text."""
    data, offsets = text_buffers(texts)
    measures = np.zeros((len(texts), width))
    # Room for the most words that a text can have. Pages that stay untouched take no memory.
    room = int(np.diff(offsets).max()) // 2 + 2
    words, keys = np.empty((2, room), np.uint64)
    before, starts, first, times = np.empty((4, room), np.int32)
    breaks, table = np.empty(room, np.uint8), np.empty(4 * room, np.int32)
    flags = _character_flags()
    _measure_all(data, offsets, flags, measures, words, keys, before, starts, first, times, breaks, table)
    return measures


@cache
def _character_flags() -> Bytes:
    flags = is_letter() * np.uint8(_LETTER)
    for space in whitespace():
        flags[ord(space)] = _SPACE | (_LINE_BREAK if space.splitlines() == [""] else 0)
    flags[[ord(bullet) for bullet in BULLETS]] = _BULLET
    return flags.astype(np.uint8)


@kernel
def _measure_all(
    data: Bytes,
    offsets: NDArray[np.int64],
    flags: Bytes,
    measures: Floats,
    words: Hashes,
    keys: Hashes,
    before: Numbers,
    starts: Numbers,
    first: Numbers,
    times: Numbers,
    breaks: Bytes,
    table: Numbers,
) -> None:
    for row in range(len(measures)):
        out = measures[row]
        count = _scan(data[offsets[row] : offsets[row + 1]], flags, words, before, breaks, out)
        if count == 0:
            continue
        # A line starts after one line break or more, and a paragraph after two or more.
        for least in range(1, 3):
            blocks = _blocks(words, breaks, count, least, keys, starts)
            _group(keys, blocks, table, first, times)
            repeats = characters = 0
            for block in range(blocks):
                if first[block] != block:
                    repeats += 1
                    characters += before[starts[block + 1]] - before[starts[block]]
            out[6 + 2 * least] = repeats / blocks
            out[7 + 2 * least] = characters / before[count]
        _ngrams(words, before, count, keys, starts, first, times, table, out[12:])


@kernel
def _scan(text: Bytes, flags: Bytes, words: Hashes, before: Numbers, breaks: Bytes, out: Floats) -> int:
    """Takes the first eight measures, and notes each word's hash and the characters and breaks before it."""
    count = characters = with_letter = hash_signs = ellipses = lines = bullet_lines = ellipsis_lines = 0
    stop_words_seen = letters = dots = previous = at = 0
    word, in_word, after_ellipsis, line_breaks = _MULTIPLIER, False, False, 2
    while at <= len(text):
        code = _signed(text[at]) if at < len(text) else 10
        at += 1
        if code >= 0x80:
            more = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
            code &= 0x3F >> more
            for _ in range(more):
                code = code << 6 | text[at] & 0x3F
                at += 1
        flag = flags[code]
        if flag & _SPACE:
            if in_word:
                words[count] = word
                count += 1
                with_letter += letters != 0
                for index in range(len(_STOP_CODES)):
                    stop_words_seen |= (letters == _STOP_CODES[index]) << index
                after_ellipsis = dots >= 3 or previous == _ELLIPSIS
                word, in_word, letters, dots = _MULTIPLIER, False, 0, 0
            if flag & _LINE_BREAK and not (code == 10 and previous == 13):
                line_breaks += 1
                ellipsis_lines += after_ellipsis
                after_ellipsis = False
        else:
            if not in_word:
                before[count], breaks[count] = characters, min(line_breaks, 2)
                if line_breaks:
                    lines += 1
                    bullet_lines += flag == _BULLET
                in_word, line_breaks = True, 0
            characters += 1
            word = _mix(word, np.uint64(code))
            if flag & _LETTER:
                letters = min(letters << 8 | code | 0x20, _NO_STOP_WORD) if code < 0x80 else _NO_STOP_WORD
                dots = 0
            else:
                dots = dots + 1 if code == 46 else 0
                hash_signs += code == 35
                # Chinese and Japanese write one ellipsis as two of these.
                ellipses += (code == _ELLIPSIS and previous != _ELLIPSIS) or (dots > 0 and dots % 3 == 0)
        previous = code
    if count:
        before[count] = characters
        out[0], out[1] = count, characters
        for index in range(len(_STOP_CODES)):
            out[2] += stop_words_seen >> index & 1
        out[3], out[4], out[5] = characters / count, max(hash_signs, ellipses) / count, with_letter / count
        out[6], out[7] = bullet_lines / lines, ellipsis_lines / lines
    return count


@kernel
def _blocks(words: Hashes, breaks: Bytes, count: int, least: int, keys: Hashes, starts: Numbers) -> int:
    """Hashes each run of words that follows `least` line breaks or more."""
    blocks = 0
    for index in range(count):
        if breaks[index] >= least:
            starts[blocks], keys[blocks] = index, _MULTIPLIER
            blocks += 1
        keys[blocks - 1] = _mix(keys[blocks - 1], words[index])
    starts[blocks] = count
    return blocks


@kernel
def _ngrams(
    words: Hashes,
    before: Numbers,
    count: int,
    keys: Hashes,
    starts: Numbers,
    first: Numbers,
    times: Numbers,
    table: Numbers,
    out: Floats,
) -> None:
    """The shares of the top 2- to 4-gram and of the duplicate 5- to 10-grams."""
    for index in range(count):
        keys[index], starts[index] = _mix(_MULTIPLIER, words[index]), index
    candidates = count
    for n in range(1, 11):
        _group(keys, candidates, table, first, times)
        if n > 1:
            top, most = -1, 1
            for index in range(candidates):
                if times[index] > most:
                    top, most = index, times[index]
            covered = end = 0
            for index in range(candidates):
                if (first[index] == top) if n <= 4 else (first[index] != index):
                    start = max(end, starts[index])
                    end = starts[index] + n
                    covered += before[end] - before[start]
            out[n - 2] = covered / before[count]
        # Only an n-gram that repeats can begin a longer one that does.
        kept = 0
        for index in range(candidates):
            if times[first[index]] > 1 and starts[index] + n < count:
                keys[kept], starts[kept] = _mix(keys[index], words[starts[index] + n]), starts[index]
                kept += 1
        candidates = kept


@kernel
def _group(keys: Hashes, count: int, table: Numbers, first: Numbers, times: Numbers) -> None:
    """Notes where each key first occurs and, at that place, how often it does."""
    size = 2
    while size < 2 * count:
        size *= 2
    for slot in range(size):
        table[slot] = -1
    for index in range(count):
        slot = _signed(keys[index] >> _HALF) & size - 1
        while table[slot] >= 0 and keys[table[slot]] != keys[index]:
            slot = slot + 1 & size - 1
        if table[slot] < 0:
            table[slot] = index
        first[index], times[index] = table[slot], 0
        times[table[slot]] += 1


@kernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state + value) * _MULTIPLIER
    return product ^ product >> _HALF
