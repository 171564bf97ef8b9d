"""Finds benchmarks' texts in documents by their letters and digits alone."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_ASCII_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_UNICODE_ESCAPES = re.compile(rb"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*")
_NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*")  # `re` seeks this form faster than one with +.
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}\p{M}]+|\p{Variation_Selector}")
_HAN, _KANA = regex.compile(r"\p{Han}"), regex.compile(r"[\p{Hiragana}\p{Katakana}]")
# Without spaces, a word is taken to be two Chinese characters, three kana or four other letters.
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(
    rf"(?V1)\p{{Han}}{{1,2}}|[\p{{Hiragana}}\p{{Katakana}}]{{1,3}}|[{_UNSPACED}]{{1,4}}"
    rf"|[[\p{{L}}\p{{N}}\p{{M}}]--[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{_UNSPACED}]]+"
)
ANCHOR_BYTES = 24


def squashed(text: bytes) -> bytes:
    """The same for a text that was indented, wrapped, commented out, typeset or written as JSON."""
    text = _unescaped(text).translate(_LOWER, _ASCII_MARKS)
    return text if text.isascii() else _NOT_ASCII.sub(_fold, text)


def _unescaped(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    text = text.replace(b"\\n", b" ").replace(b"\\t", b" ").replace(b"\\r", b" ")
    return _UNICODE_ESCAPES.sub(_decode, text)


def _decode(escapes: re.Match[bytes]) -> bytes:
    return bytes.fromhex(escapes[0].replace(b"\\u", b"").decode()).decode("utf-16-be", "ignore").encode()


def _fold(run: re.Match[bytes]) -> bytes:
    return (_folded_short if run.end() - run.start() < 16 else _folded)(run[0])


def _folded(run: bytes) -> bytes:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", run.decode()).casefold()).encode()


_folded_short = lru_cache(maxsize=4096)(_folded)


def length(needle: bytes) -> float:
    """In letters. A Chinese character says as much as two and a half, and a kana as one and a half."""
    if needle.isascii():
        return len(needle)
    text = needle.decode()
    return len(text) + 1.5 * len(_HAN.findall(text)) + 0.5 * len(_KANA.findall(text))


def ngrams(text: bytes, size: int) -> Iterator[bytes]:
    """Each run of words, squashed. Runs that are mostly numbers occur everywhere, and are left out."""
    words = [squashed(word.encode()) for word in _WORD.findall(_unescaped(text).decode())]
    for start in range(len(words) - size + 1):
        if 2 * sum(map(bytes.isdigit, run := words[start : start + size])) < size:
            yield b"".join(run)


class Needles:
    """The automaton holds only the middle of each needle, so that long texts do not make it large."""

    def __init__(self, needles: Sequence[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        anchored = defaultdict(list)
        for number, needle in enumerate(needles):
            offset = max(0, len(needle) - ANCHOR_BYTES) // 2
            anchored[needle[offset : offset + ANCHOR_BYTES]].append((number, offset))
        self._needles, self._anchored = needles, list(anchored.values())
        kind = Implementation.DFA if len(anchored) < 2000 else Implementation.ContiguousNFA
        self._automaton = BytesAhoCorasick(list(anchored), implementation=kind)

    def found_in(self, text: bytes) -> set[int]:
        haystack = squashed(text)
        return {
            number
            for anchor, start, _ in self._automaton.find_matches_as_indexes(haystack, overlapping=True)
            for number, offset in self._anchored[anchor]
            if start >= offset and haystack.startswith(self._needles[number], start - offset)
        }
