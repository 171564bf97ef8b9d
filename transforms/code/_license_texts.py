"""Names the licences in a licence file, by the word 3-grams that it shares with reference texts."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.code import _spdx
from transforms.code._license_phrases import license_of_notice, restricted_in
from transforms.frames import pl

CANDIDATE_SHARE = 0.75
"""A reference is a candidate if this share of its 3-grams occurs."""
ACCEPTED_SHARE = 0.4
"""The best is accepted if what it newly explains, less what it misses, is this share of its size."""
NOTICE_WORDS = 200
"""A longer file that matches no text has terms of its own, whichever licence it names."""
_COPYRIGHT_LINE = r"(?m)^\W*(?:copyright\W{0,4}(?:c\)|©|\d)|©|\(c\) *\d).{0,120}$"
_TO_SPACES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_TEXTS_AT_ONCE = 32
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
    words = _words([text])[0]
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
    texts = [text.partition("END OF TERMS AND CONDITIONS")[0] for text in references.values()]
    pieces = []
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        words = _words(texts[first : first + _TEXTS_AT_ONCE])
        owners = np.repeat(np.arange(first, first + len(words), dtype=np.uint64), words.list.len().to_numpy())
        pieces.append((_grams(words.explode().drop_nulls()) | owners[2:])[owners[2:] == owners[:-2]])
    entries = np.concatenate(pieces)
    entries.sort()
    entries = entries[np.append(True, entries[1:] != entries[:-1])]
    sizes = np.bincount((entries & _NUMBER_MASK).astype(np.int64), minlength=len(references))
    return _Index(list(references), sizes, entries)


def _words(texts: list[str]) -> pl.Series:
    """Runs of ASCII letters and digits."""
    lowered = pl.Series(texts, dtype=pl.String).str.to_lowercase().str.replace_all(_COPYRIGHT_LINE, "")
    spaced = [
        text.encode().translate(_TO_SPACES).strip() for text in lowered.str.replace_all("licenc", "licens")
    ]
    return pl.Series(pc.ascii_split_whitespace(pa.array(spaced, pa.string())))


def _grams(words: pl.Series) -> NDArray[np.uint64]:
    hashes: NDArray[np.uint64] = words.hash().to_numpy()
    return ((hashes[:-2] * _ODD + hashes[1:-1]) * _ODD + hashes[2:]) & ~_NUMBER_MASK
