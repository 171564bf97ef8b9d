"""Words as Data-Juicer has them: cut at separators, lower-cased, and trimmed of special characters."""

from collections.abc import Collection, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.casing import lowered_where
from transforms.columns import text_buffers
from transforms.jit import kernel
from transforms.shared.characters import is_special, lower_case, special_characters
from transforms.shared.scanning import Bytes, Counts, Texts, decode, slices
from transforms.text._repetition import Hashes

PRIME = np.uint64(0xD6E8FEB86659FD93)
# A table entry holds the code point, and these flags above it.
SOLID_BIT, SEPARATOR_BIT = 30, 31


def split_words(text: str, separators: str) -> list[str]:
    """The lower-cased words as strings, for the few uses that their hashes cannot serve."""
    for separator in separators:
        text = text.replace(separator, " ")
    return [word for part in text.lower().split(" ") if (word := part.strip(special_characters()))]


def word_hashes(texts: Texts, separators: str, lower: bool = True) -> Iterator[tuple[Hashes, Counts]]:
    """For a few texts at a time, the hashes of their words, and where each text's begin."""
    if lower:
        texts = _lower_irregular(texts)
    for data, offsets in slices(texts):
        yield _hash_words(data, offsets, _table(separators, lower))


class WordSet:
    """Counts the words that belong to an entry of a list. An entry is one word or several."""

    def __init__(self, entries: Collection[str], separators: str) -> None:
        self.separators = separators
        wholes, beginnings = [], []
        for hashes, bounds in word_hashes(pa.array([*entries], pa.string()), separators):
            _hash_beginnings(hashes, bounds)
            wholes.append(hashes[bounds[1:][np.diff(bounds) > 0] - 1])
            beginnings.append(hashes)
        self.hashes = np.sort(np.concatenate(wholes))
        self.possible = np.zeros(1 << 18, np.bool_)
        self.possible[np.concatenate(beginnings) % len(self.possible)] = True
        self.longest = max((len(split_words(entry, separators)) for entry in entries), default=0)

    def count(self, texts: Texts) -> tuple[Counts, Counts]:
        """For each text, its words that belong to an entry, and all its words."""
        found, words = [], []
        for hashes, bounds in word_hashes(texts, self.separators):
            found.append(_count_members(hashes, bounds, self.hashes, self.possible, self.longest))
            words.append(np.diff(bounds))
        return np.concatenate(found), np.concatenate(words)


@cache
def _table(separators: str, lower: bool) -> NDArray[np.uint32]:
    points = lower_case() if lower else np.arange(len(is_special()), dtype=np.uint32)
    table = np.where(is_special()[points], points, points | np.uint32(1 << SOLID_BIT))
    table[[ord(separator) for separator in separators]] = 1 << SEPARATOR_BIT
    return table


def _lower_irregular(texts: Texts) -> Texts:
    """Lowers the texts that a table cannot: U+0130 becomes two characters, and sigma has a final form."""
    return lowered_where(texts, pa.array(_has_irregular_case(*text_buffers(texts))))


@kernel
def _has_irregular_case(data: Bytes, offsets: Counts) -> NDArray[np.bool_]:
    irregular = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(irregular)):
        text = data[offsets[row] : offsets[row + 1]]
        found = False
        for at in range(len(text) - 1):
            first, second = text[np.uint64(at)], text[np.uint64(at + 1)]
            found |= (first == 0xC4) & (second == 0xB0) | (first == 0xCE) & (second == 0xA3)
        irregular[row] = found
    return irregular


@kernel
def _hash_words(data: Bytes, offsets: Counts, table: NDArray[np.uint32]) -> tuple[Hashes, Counts]:
    """Word ends cannot be predicted, so this selects with masks of all ones or zeros and does not branch."""
    hashes = np.empty((offsets[-1] - offsets[0]) // 2 + len(offsets), np.uint64)
    bounds = np.zeros(len(offsets), np.int64)
    zero, one = np.uint64(0), np.uint64(1)
    count = zero
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        # `trimmed` is what `running` was at the word's last character that is not special.
        running = trimmed = in_word = zero
        while at < end:
            point, size = int(data[np.uint64(at)]), 1
            if point >= 0x80:
                point, size = decode(data, at)
            at += size
            entry = np.uint64(table[np.uint64(point)])
            solid = zero - (entry >> np.uint64(SOLID_BIT) & one)
            separator = entry >> np.uint64(SEPARATOR_BIT)
            hashes[count] = trimmed
            count += separator & in_word
            running = (running & in_word ^ entry) * PRIME
            in_word = (in_word | solid) & (separator - one)
            trimmed ^= (trimmed ^ running) & solid
        hashes[count] = trimmed
        count += in_word & one
        bounds[row + 1] = count
    for at in range(bounds[-1]):
        hashes[at] ^= hashes[at] >> np.uint64(32)
    return hashes[: bounds[-1]], bounds


@kernel
def _hash_beginnings(hashes: Hashes, bounds: Counts) -> None:
    """Replaces each word's hash with that of its entry up to there."""
    for entry in range(len(bounds) - 1):
        for at in range(bounds[entry] + 1, bounds[entry + 1]):
            hashes[at] += hashes[at - 1] * PRIME


@kernel
def _count_members(
    hashes: Hashes, bounds: Counts, members: Hashes, possible: NDArray[np.bool_], longest: int
) -> Counts:
    counts = np.zeros(len(bounds) - 1, np.int64)
    mask = np.uint64(len(possible) - 1)
    for row in range(len(counts)):
        words, counted = hashes[bounds[row] : bounds[row + 1]], 0
        for start in range(len(words)):
            run, end = words[np.uint64(start)], start + 1
            while possible[run & mask]:
                low, high = 0, len(members) - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if members[middle] < run else (low, middle)
                if members[low] == run and end > counted:
                    counts[row] += end - max(start, counted)
                    counted = end
                if end == len(words) or end - start == longest:
                    break
                run, end = run * PRIME + words[end], end + 1
    return counts
