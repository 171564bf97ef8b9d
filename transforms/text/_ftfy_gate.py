"""Gives the result of `ftfy.fix_text` while calling it only for the lines that may need it.

ftfy works line by line, at about 3 MB/s. On most lines it does nothing, or no more than straighten
quotes, narrow full-width forms and mend line breaks, and a table does those. The rules here mirror
ftfy 6.3.1, which is why that version is pinned.
"""

import re
import sys
import unicodedata
from functools import cache
from itertools import chain
from typing import Literal, TypeAlias

import ftfy
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ftfy import badness, chardata
from numpy.typing import NDArray

from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.scanning import Bytes, Counts, Substitution, Texts, decode, from_buffers

Form: TypeAlias = Literal["NFC", "NFKC", "NFD", "NFKD"]

# What a character says about its line. Each of ftfy's signs of mojibake holds a SUSPECT character, or
# two neighbours that are NAMED in its pattern.
HARMLESS, NAMED, SUSPECT = range(3)
LONGEST_LINE = ftfy.TextFixerConfig().max_decode_length
LONGEST_ENTITY = 25


def fix_texts(texts: Texts, form: Form) -> Texts:
    data, offsets = text_buffers(texts)
    found, has_carriage_return = _doubtful_lines(data, offsets, _kinds(form))
    lines, is_suspect = found[:, :4], found[:, 4] > 0
    if not is_suspect.all():
        is_suspect[~is_suspect] = _may_be_mojibake(data, lines[~is_suspect, 1:3])
    if is_suspect.any():
        texts = from_buffers(*_fix_lines(data, offsets, lines[is_suspect], form), texts)
    # These change nothing in a line that ftfy has fixed.
    texts = _substitution()(texts)
    if has_carriage_return:
        texts = pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")
    return texts


def _may_be_mojibake(data: Bytes, spans: Counts) -> NDArray[np.bool_]:
    """ftfy looks again after each change, so both forms of a line are searched."""
    buffers = [None, pa.py_buffer(spans.ravel()), pa.py_buffer(data)]
    lines = pa.Array.from_buffers(pa.large_string(), spans.size - 1, buffers)[::2]
    before, after = (
        pc.match_substring_regex(form, _mojibake_pattern()) for form in (lines, _substitution()(lines))
    )
    return np.asarray(pc.or_(before, after))


@cache
def _mojibake_pattern() -> str:
    """ftfy's pattern for RE2, which is far faster, but has no verbose mode and only ASCII classes."""
    terse = re.sub(r"(\[[^]]*])|\s|#.*", r"\1", badness.BADNESS_RE.pattern, flags=re.ASCII)
    return terse.replace(r"\s", r"[\s\pZ]").replace(r"\w", r"\S")


def _fix_lines(data: Bytes, offsets: Counts, lines: Counts, form: Form) -> tuple[bytes, Counts]:
    plain = ftfy.TextFixerConfig(normalization=form, explain=False)
    markup = plain._replace(unescape_html=False)
    view, lengths = data.data, np.diff(offsets, prepend=offsets[0])
    pieces: list[bytes | memoryview] = []
    copied = int(offsets[0])
    for row, start, end, after_markup in lines.tolist():
        fixed = ftfy.fix_text(str(view[start:end], "utf-8"), markup if after_markup else plain).encode()
        pieces += view[copied:start], fixed
        lengths[row + 1] += len(fixed) - (end - start)
        copied = end
    return b"".join([*pieces, view[copied : offsets[-1]]]), np.cumsum(lengths)


@cache
def _replacements() -> dict[str, str]:
    # A full-width ampersand may begin an HTML entity.
    narrow = {
        chr(point): text for point, text in chardata.WIDTH_MAP.items() if text.isascii() and text != "&"
    }
    return narrow | dict.fromkeys("ʼ‘’‚‛", "'") | dict.fromkeys("“”„‟", '"')


@cache
def _substitution() -> Substitution:
    return Substitution(_replacements())


@cache
def _kinds(form: Form) -> NDArray[np.uint8]:
    kinds = np.full(sys.maxunicode + 1, SUSPECT, np.uint8)
    for point in chain(range(0x10000), range(0x1F000, 0x1FB00)):
        character = chr(point)
        # Marks and Hangul letters may join the character before them.
        joins = unicodedata.category(character)[0] == "M" or 0x1100 <= point < 0x1200
        if not joins and unicodedata.is_normalized(form, character):
            kinds[point] = HARMLESS
    kinds[[*chardata.CONTROL_CHARS, *chardata.LIGATURES, *chardata.WIDTH_MAP]] = SUSPECT
    kinds[[*range(0x80, 0xA0), *map(ord, "\u2028\u2029ÂÃŒœ")]] = SUSPECT
    kinds[[*map(ord, _replacements())]] = HARMLESS
    named = [ord(character) for character in _named_in(_mojibake_pattern())]
    kinds[named] = np.maximum(kinds[named], NAMED)
    return kinds


def _named_in(pattern: str) -> set[str]:
    """The characters beyond ASCII that a regular expression names, alone or in a range."""
    pattern = re.sub(r"\\x(..)", lambda escape: chr(int(escape[1], 16)), pattern)
    named = set(pattern)
    for first, dash, last in zip(pattern, pattern[1:], pattern[2:], strict=False):
        if dash == "-" and not first.isascii():
            named.update(map(chr, range(ord(first), ord(last))))
    return {character for character in named if not character.isascii()}


@kernel
def _doubtful_lines(data: Bytes, offsets: Counts, kinds: NDArray[np.uint8]) -> tuple[Counts, bool]:
    """For each line that ftfy may change: its row, start and end, whether a `<` came before it (which ends
    ftfy's unescaping), and whether there is more against it than NAMED neighbours."""
    lines = []
    has_carriage_return = False
    dull = np.zeros(256, np.bool_)
    for byte in range(0x20, 0x7F):
        dull[byte] = byte != ord("&") and byte != ord("<")
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        has_markup = False
        while at < end:
            start, after_markup = at, has_markup
            suspect = paired = has_entity = False
            previous_kind, previous_end = HARMLESS, -1
            while at < end:
                byte = data[np.uint64(at)]
                at += 1
                if dull[byte]:
                    continue
                if byte == ord("\n"):
                    break
                if byte >= 0x80:
                    point, size = decode(data, at - 1)
                    kind = int(kinds[point])
                    paired |= previous_end == at - 1 and kind == previous_kind == NAMED
                    suspect |= kind == SUSPECT
                    at += size - 1
                    previous_kind, previous_end = kind, at
                else:
                    suspect |= kinds[byte] == SUSPECT
                    has_markup |= byte == ord("<")
                    has_carriage_return |= byte == ord("\r")
                    has_entity |= byte == ord("&") and _may_be_entity(data, at, end)
            suspect |= (has_entity and not has_markup) or at - start > LONGEST_LINE
            if suspect or paired:
                lines.append((row, start, at, np.int64(after_markup), np.int64(suspect)))
    table = np.empty((len(lines), 5), np.int64)
    for index, line in enumerate(lines):
        for column in range(5):
            table[index, column] = line[column]
    return table, has_carriage_return


@kernel
def _may_be_entity(data: Bytes, start: int, end: int) -> bool:
    for at in range(start, min(start + LONGEST_ENTITY + 1, end)):
        byte = data[at]
        # What follows may be the full-width form of the rest.
        if byte == ord(";") or byte == 0xEF:
            return True
        if not (ord("a") <= byte | 0x20 <= ord("z") or ord("0") <= byte <= ord("9") or byte == ord("#")):
            break
    return False
