"""Names the licences in a licence file, by the word 3-grams that it shares with reference texts."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from transforms.code import _spdx
from transforms.code._license_phrases import license_of_notice, restricted_in

CANDIDATE_SHARE = 0.75
"""A reference is a candidate if this share of its 3-grams occurs."""
ACCEPTED_SHARE = 0.4
"""The best is accepted if what it newly explains, less what it misses, is this share of its size."""
NOTICE_WORDS = 200
"""A longer file that matches no text has terms of its own, whichever licence it names."""
_COPYRIGHT_LINE = re.compile(
    r"\n[ \t#*/>-]{0,40}+(?:copyright\W{0,4}(?:c\)|©|\d)|©|\(c\) *\d).{0,120}(?=\n|\Z)"
)
_TO_SPACES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Reading(NamedTuple):
    expression: str | None
    words: int
    """How many it has beside copyright lines."""


class _Index(NamedTuple):
    ids: list[str]
    sizes: NDArray[np.int64]
    entries: NDArray[np.uint64]
    """Sorted: each distinct 3-gram of a reference, with the reference's number in the low bits."""


_NUMBER_MASK = np.uint64((1 << 12) - 1)


@lru_cache(256)
def read_license(text: str) -> Reading:
    words = _words(text)
    # Terms in another script are not read, but their length counts.
    unread = (len(text.encode()) - len(text)) // 4
    grams = _grams(words)
    distinct, places = np.unique(grams, return_inverse=True)
    found, explained = _matches(distinct)
    named = [name for name in found if not _spdx.known()[name.lower()].only_grants]
    if not named:
        expression = license_of_notice(text[:20_000])
        if (
            expression
            and len(words) + unread > NOTICE_WORDS
            and _spdx.class_of(expression) == _spdx.PERMISSIVE
        ):
            expression = None
        return Reading(expression, len(words) + unread)
    # One sentence added to MIT's text may forbid anything.
    is_new = np.convolve(~explained[places], np.ones(3)) > 0
    rest = " ".join(word if new else "|" for word, new in zip(words, is_new, strict=True))
    added = restricted_in(re.sub(r"(?:\| )+", "| ", rest))
    if is_new.sum() > max(2 * NOTICE_WORDS, len(words) / 2):
        added.append(_spdx.UNKNOWN_ID)
    if _spdx.class_of(expression := _spdx.all_of(named)) == _spdx.PERMISSIVE:
        expression = _spdx.all_of([expression, *added])
    return Reading(expression, len(words) + unread)


def _matches(grams: NDArray[np.uint64]) -> tuple[list[str], NDArray[np.bool_]]:
    """The references that explain a text's sorted 3-grams, and which of these they explain."""
    index = _index()
    starts = np.searchsorted(index.entries, grams)
    counts = np.searchsorted(index.entries, grams | _NUMBER_MASK, "right") - starts
    gram_of_hit = np.repeat(np.arange(len(grams)), counts)
    hits = np.arange(len(gram_of_hit)) + (starts - counts.cumsum() + counts)[gram_of_hit]
    owners = (index.entries[hits] & _NUMBER_MASK).astype(np.int64)
    missing = index.sizes - np.bincount(owners, minlength=len(index.ids))
    is_candidate = missing <= (1 - CANDIDATE_SHARE) * index.sizes
    found: list[str] = []
    explained = np.zeros(len(grams), bool)
    while True:
        scores = np.bincount(owners[~explained[gram_of_hit]], minlength=len(index.ids)) - missing
        scores[~is_candidate | (scores < ACCEPTED_SHARE * index.sizes)] = 0
        if not scores[best := scores.argmax()]:
            return found, explained
        found.append(index.ids[best])
        explained[gram_of_hit[owners == best]] = True


@cache
def _index() -> _Index:
    references = _spdx.texts()
    # Many copies of Apache's and GNU's licences leave out the appendix.
    terms = (text.partition("END OF TERMS AND CONDITIONS")[0] for text in references.values())
    grams = [np.unique(_grams(_words(text))) | np.uint64(number) for number, text in enumerate(terms)]
    entries = np.concatenate(grams)
    entries.sort()
    return _Index(list(references), np.array([len(each) for each in grams]), entries)


def _words(text: str) -> list[str]:
    """Runs of ASCII letters and digits."""
    lowered = _COPYRIGHT_LINE.sub("", "\n" + text.lower()).replace("licenc", "licens")
    return lowered.encode().translate(_TO_SPACES).decode().split()


def _grams(words: list[str]) -> NDArray[np.uint64]:
    """Python's hash differs between processes, and so these are never stored."""
    hashes = np.fromiter(map(hash, words), np.int64, len(words)).view(np.uint64)
    return ((hashes[:-2] * _ODD + hashes[1:-1]) * _ODD + hashes[2:]) & ~_NUMBER_MASK
