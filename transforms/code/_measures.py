"""The counts behind `code_quality`, from compiled passes over each text."""

from functools import cache
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared import characters as classes

Bytes: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]
Hashes: TypeAlias = NDArray[np.uint64]

LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
LONGEST_LINES = 7
DECODED = "length", "alphanumerics", "letters", "words"
LINES = "lines", "line_characters", "line_feeds", "longest_line", "longest_lines"
COMMONEST = "top_word", "second_word"
ENCODED = "longest_encoded", "encoded"

# What a character is: a bit each.
ALPHANUMERIC, LETTER, WORD, SPACE, BREAK, HEX, BASE64, IN_RUN = (1 << bit for bit in range(8))
LF, CR, COMMA, BACKSLASH, ZERO, SMALL_U, SMALL_X = b"\n\r,\\0ux"
# The bit that makes an ASCII letter small.
LOWER = 0x20
# Zeros around each text, so that the scans can look past its ends.
PADDING = 8
_MIX = np.uint64(0x9E3779B97F4A7C15)


def measure(texts: pa.Array | pa.ChunkedArray) -> dict[str, Integers]:
    """Each of the counts named above for each text. Words are lower-cased character by character."""
    data, offsets = text_buffers(texts)
    starts = offsets - offsets[0] + PADDING * np.arange(1, len(offsets) + 1)
    firsts, kinds = np.zeros((2, starts[-1]), np.uint8)
    words = np.empty(starts[-1] // 2, np.uint64)
    groups = {
        names: np.zeros((len(texts), len(names)), np.int64) for names in (DECODED, LINES, COMMONEST, ENCODED)
    }

    # The passes are called from here, not from one kernel, which would compile them all a second time.
    _decode(data, offsets, *_tables(), starts, firsts, kinds, words, groups[DECODED])
    lengths, _, _, word_counts = groups[DECODED].T.copy()
    _lines(firsts, kinds, starts, lengths, np.empty(LONGEST_LINES, np.int64), groups[LINES])
    _encoded_runs(firsts, kinds, starts, lengths, groups[ENCODED])
    # Pages of the table that no text needs are never touched, and so take no memory.
    slots = max(1 << 15, 8 * int(word_counts.max(initial=0)))
    _commonest(words, word_counts, np.empty(slots, np.uint64), np.empty(slots, np.int32), groups[COMMONEST])
    return {name: counts[:, index] for names, counts in groups.items() for index, name in enumerate(names)}


@cache
def _tables() -> tuple[Bytes, NDArray[np.uint32]]:
    """By code point: what it is, and its lower case if it is a word character or else 0."""
    kinds = classes.is_alphanumeric() * np.uint8(ALPHANUMERIC | WORD)
    kinds[classes.is_letter()] |= LETTER
    kinds[:128][kinds[:128] > 0] |= BASE64
    others = {WORD: "_", SPACE: classes.whitespace(), BREAK: LINE_BREAKS, BASE64: "+/=\r\n"}
    for kind, characters in (others | {HEX: "0123456789abcdefABCDEF"}).items():
        kinds[[ord(character) for character in characters]] |= kind
    return kinds, classes.lower_case() * (kinds & WORD > 0)


@kernel
def _decode(
    data: Bytes,
    offsets: Integers,
    kind_of: Bytes,
    lower: NDArray[np.uint32],
    starts: Integers,
    firsts: Bytes,
    kinds: Bytes,
    words: Hashes,
    out: Integers,
) -> None:
    """Writes each character's first byte and kind from its text's start on, and every word's hash."""
    # Unsigned indices spare Numba a test for negative ones.
    zero, one = np.uint64(0), np.uint64(1)
    word_count = zero
    for row in range(len(out)):
        at, end, to = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), np.uint64(starts[row])
        word, words_before = zero, word_count
        alphanumerics = letters = 0
        while at < end:
            first = data[at]
            point = np.uint64(first)
            at += one
            if first >= 0xC0:
                point &= np.uint64(0x1F >> ((first >= 0xE0) + (first >= 0xF0)))
                while at < end and data[at] & 0xC0 == 0x80:
                    point = point << np.uint64(6) | np.uint64(data[at] & 0x3F)
                    at += one
                point = min(point, np.uint64(0x10FFFF))
            kind = kind_of[point]
            firsts[to], kinds[to] = first, kind
            to += one
            alphanumerics += kind & ALPHANUMERIC
            letters += kind & LETTER
            # No branch, since the processor cannot guess where words end.
            letter = np.uint64(lower[point])
            words[word_count] = word
            word_count += np.uint64((word != zero) & (letter == zero))
            word = ((word ^ letter) * _MIX) & (zero - np.uint64(letter != zero))
        words[word_count] = word
        word_count += np.uint64(word != zero)
        out[row, 0], out[row, 1] = np.int64(to) - starts[row], alphanumerics // ALPHANUMERIC
        out[row, 2], out[row, 3] = letters // LETTER, word_count - words_before


@kernel
def _lines(
    firsts: Bytes, kinds: Bytes, starts: Integers, lengths: Integers, longest: Integers, out: Integers
) -> None:
    for row in range(len(out)):
        for rank in range(LONGEST_LINES):
            longest[rank] = 0
        at, end = starts[row], starts[row] + lengths[row]
        while at < end:
            start = at
            while at < end and not kinds[np.uint64(at)] & BREAK:
                at += 1
            size = at - start
            at += firsts[at] == CR and firsts[at + 1] == LF
            out[row, 0] += 1
            out[row, 1] += size
            out[row, 2] += firsts[at] == LF
            at += 1
            if size > longest[LONGEST_LINES - 1]:
                for rank in range(LONGEST_LINES):
                    longest[rank], size = max(longest[rank], size), min(longest[rank], size)
        out[row, 3] = longest[0]
        for rank in range(LONGEST_LINES):
            out[row, 4] += longest[rank]


@kernel
def _commonest(
    words: Hashes, word_counts: Integers, keys: Hashes, counts: NDArray[np.int32], out: Integers
) -> None:
    """Counts in a hash table that starts small, as distinct words are usually few, and again when full."""
    end = 0
    for row in range(len(out)):
        start, end = end, end + word_counts[row]
        bits, free = 0, -1
        while bits < 13 and 2 << bits < word_counts[row]:
            bits += 1
        while free < 0:
            bits += 2
            for index in range(1 << bits):
                keys[index] = counts[index] = 0
            at, free = start, 3 << (bits - 2)
            while at < end and free >= 0:
                word = words[at]
                slot = word >> np.uint64(64 - bits)
                while (keys[slot] != word) & (keys[slot] != 0):
                    slot = (slot + np.uint64(1)) & np.uint64((1 << bits) - 1)
                free -= keys[slot] == 0
                keys[slot] = word
                counts[slot] += 1
                at += 1
        for index in range(1 << bits):
            if counts[index] > out[row, 1]:
                out[row, 0], out[row, 1] = max(out[row, 0], counts[index]), min(out[row, 0], counts[index])


@kernel
def _encoded_runs(firsts: Bytes, kinds: Bytes, starts: Integers, lengths: Integers, out: Integers) -> None:
    """The longest run of base64, Unicode escapes or hex bytes, and the characters in such runs."""
    for row in range(len(out)):
        start, end = starts[row], starts[row] + lengths[row]
        longest = total = 0

        # A run of 64 holds one of every 64th character, so only those are looked at.
        at = start + 63
        while at < end:
            left = right = at
            while kinds[right] & BASE64:
                right += 1
            while right > at and kinds[left - 1] & BASE64:
                left -= 1
            if right - left >= 64:
                longest, total = max(longest, right - left), total + _cover(kinds, left, right)
            at = right + 64

        hex_done = escapes_done = start
        for at in range(start, end):
            here = np.uint64(at)
            first = firsts[here]
            if first == BACKSLASH and at >= escapes_done:
                size = _escapes(firsts, kinds, at)
                longest, escapes_done = max(longest, size), at + size
                total += _cover(kinds, at, escapes_done)
            starts_word = (kinds[here - np.uint64(1)] & WORD == 0) & (kinds[here] & HEX != 0)
            is_pair = (kinds[here + np.uint64(1)] & HEX != 0) & (kinds[here + np.uint64(2)] & WORD == 0)
            has_prefix = (firsts[here + np.uint64(1)] | LOWER == SMALL_X) & (
                (first == ZERO) | (first == BACKSLASH)
            )
            if (starts_word & is_pair) | has_prefix and at >= hex_done:
                size = _hex_bytes(firsts, kinds, at)
                longest, hex_done = max(longest, size), at + size
                total += _cover(kinds, at, hex_done)
        out[row, 0], out[row, 1] = longest, total


@kernel
def _cover(kinds: Bytes, start: int, end: int) -> int:
    """Marks a run, and counts its characters that no other run holds."""
    new = 0
    for at in range(start, end):
        new += kinds[at] & IN_RUN == 0
        kinds[at] |= IN_RUN
    return new


@kernel
def _escapes(firsts: Bytes, kinds: Bytes, start: int) -> int:
    r"""The length of the run of 8 or more `\u00e9` that starts here, or 0."""
    at = start
    while firsts[at] == BACKSLASH and firsts[at + 1] == SMALL_U:
        if not kinds[at + 2] & kinds[at + 3] & kinds[at + 4] & kinds[at + 5] & HEX:
            break
        at += 6
    return at - start if at - start >= 8 * 6 else 0


@kernel
def _hex_bytes(firsts: Bytes, kinds: Bytes, start: int) -> int:
    r"""The length of the run of 8 or more `1f`, `0x1f` or `\x1f` that starts here, or 0."""
    at, units = start, 0
    while (kinds[at] ^ kinds[at - 1]) & WORD:
        has_prefix = firsts[at + 1] | LOWER == SMALL_X and (firsts[at] == ZERO or firsts[at] == BACKSLASH)
        digits = at + 2 * has_prefix
        if not kinds[digits] & kinds[digits + 1] & HEX or kinds[digits + 2] & WORD:
            break
        at, units = digits + 2, units + 1
        has_comma = firsts[at] == COMMA
        at += has_comma
        # Without a prefix, `10, 20, 30` is a list of numbers.
        if has_prefix or not has_comma:
            while kinds[at] & SPACE:
                at += 1
    return at - start if units >= 8 else 0
