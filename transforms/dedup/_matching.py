"""Finds, in a group of sorted shingle sets, each one's earliest kept match.

In a large group, comparing all pairs would take too long, and pages of one template all look alike to
MinHash. So it uses prefix filtering (Bayardo et al., "Scaling Up All Pairs Similarity Search", 2007): with
the rarest shingles first, two sets that reach the threshold share one of their first few. Boilerplate comes
last, and so is hardly looked up.
"""

import math
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from transforms.dedup._bits import count_bits
from transforms.dedup._shingles import Hashes
from transforms.dedup._union_find import Nodes
from transforms.jit import kernel

NO_MATCH, CUT_SHORT, STAYS = -1, -2, -3
FEW = 24
"""In a group of up to this many, a document is compared with every kept one."""

_SAMPLE = 128
_MOST_COUNTED, _RARITIES = 0xFFFF, 17
_ROUNDING = 1e-6
_DOC, _CHECK, _OLDER, _SMALLER = range(4)
"""A posting: its document, more bits of its shingle, the one before it in its slot's list, and the nearest
before it whose document is smaller. Posting 0 ends every list."""

Similarities = NDArray[np.float64]
Postings = NDArray[np.integer]


def match_groups(
    shingles: Hashes,
    spans: Nodes,
    group_sizes: Nodes,
    stays: NDArray[np.bool_],
    threshold: float,
    most_comparisons: int,
) -> tuple[Nodes, Similarities]:
    """`spans` has each document's start and size in `shingles`, group after group. Matches are its rows."""
    matches, similarities = np.where(stays, STAYS, NO_MATCH), np.zeros(len(spans))
    groups = np.column_stack([group_sizes.cumsum() - group_sizes, group_sizes.cumsum()])
    is_small = group_sizes <= min(FEW, most_comparisons + 1)
    zeros, shingles = _mapped_zeros if isinstance(shingles, np.memmap) else np.zeros, np.asarray(shingles)
    _match_small(shingles, spans, groups[is_small], threshold, matches, similarities)
    for start, end in groups[~is_small]:
        members, found = spans[start:end], matches[start:end]
        total = int(members[:, 1].sum())
        bits, index_type = total.bit_length(), np.int32 if total < 2**31 - 1 else np.int64
        counts, shift = zeros(1 << bits, np.uint16), np.uint64(64 - bits)
        _count(shingles, members, shift, counts)
        lists: tuple[Postings, Postings] = zeros(1 << bits, index_type), zeros((total + 1, 4), index_type)
        limits = threshold, most_comparisons
        _match_large(shingles, members, shift, counts, *lists, *limits, found, similarities[start:end])
        found[found >= 0] += start
    return matches, similarities


def _mapped_zeros(shape: Any, dtype: DTypeLike) -> NDArray[Any]:
    with TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


@kernel
def _jaccard(shingles: Hashes, spans: Nodes, doc: int, kept: int, threshold: float) -> float:
    """Or 0, as soon as it is clearly under the threshold."""
    one = shingles[spans[doc, 0] : spans[doc, 0] + spans[doc, 1]]
    other = shingles[spans[kept, 0] : spans[kept, 0] + spans[kept, 1]]
    if min(len(one), len(other)) / max(len(one), len(other)) < threshold:
        return 0.0
    total = len(one) + len(other)
    most_unshared = total * (1 - threshold) / (1 + threshold) + 1
    left = right = shared = 0
    while left < len(one) and right < len(other):
        for _ in range(min(_SAMPLE, len(one) - left, len(other) - right)):
            mine, theirs = one[np.uint64(left)], other[np.uint64(right)]
            shared += mine == theirs
            left += mine <= theirs
            right += mine >= theirs
        # The least hashes are a random sample. One that is six deviations short comes from no match.
        seen = left + right - shared
        by_chance = seen * (1 - threshold) + 6 * math.sqrt(seen * threshold * (1 - threshold)) + 4
        if seen - shared > min(most_unshared, by_chance):
            return 0.0
    return shared / (total - shared)


@kernel
def _match_small(
    shingles: Hashes, spans: Nodes, groups: Nodes, threshold: float, matches: Nodes, values: Similarities
) -> None:
    for group in range(len(groups)):
        for doc in range(groups[group, 0], groups[group, 1]):
            for kept in range(groups[group, 0], doc):
                if matches[kept] < 0 and matches[doc] != STAYS:
                    similarity = _jaccard(shingles, spans, doc, kept, threshold)
                    if similarity >= threshold:
                        matches[doc], values[doc] = kept, similarity
                        break


@kernel
def _count(shingles: Hashes, spans: Nodes, shift: np.uint64, counts: NDArray[np.uint16]) -> None:
    """Shingles that share a slot count together. Any order is right, so long as all documents use it."""
    for doc in range(len(spans)):
        for shingle in shingles[spans[doc, 0] : spans[doc, 0] + spans[doc, 1]]:
            counts[shingle >> shift] += counts[shingle >> shift] < _MOST_COUNTED


@kernel
def _rarest_first(own: Hashes, shift: np.uint64, counts: NDArray[np.uint16], ordered: Hashes) -> int:
    """Orders by the count's power of two, then by hash. Returns how many occur in no other document."""
    rarities, starts = np.empty(len(own), np.uint8), np.zeros(_RARITIES + 1, np.int64)
    for at in range(len(own)):
        count = np.uint64(counts[own[at] >> shift])
        for step in (1, 2, 4, 8):
            count |= count >> np.uint64(step)
        rarities[at] = count_bits(count)
    for rarity in rarities:
        starts[rarity + 1] += 1
    unique = int(starts[2])
    for at in range(_RARITIES):
        starts[at + 1] += starts[at]
    for at in range(len(own)):
        ordered[starts[rarities[at]]] = own[at]
        starts[rarities[at]] += 1
    return unique


@kernel
def _match_large(
    shingles: Hashes,
    spans: Nodes,
    shift: np.uint64,
    counts: NDArray[np.uint16],
    heads: Postings,
    postings: Postings,
    threshold: float,
    most_comparisons: int,
    matches: Nodes,
    values: Similarities,
) -> None:
    """`heads` names each slot's latest posting. Only kept documents are posted."""
    met_by, candidates = np.full(len(spans), -1), np.empty(min(most_comparisons, len(spans)), np.int64)
    posted = 0
    for doc in range(len(spans)):
        size = spans[doc, 1]
        ordered = np.empty(size, np.uint64)
        first = _rarest_first(shingles[spans[doc, 0] : spans[doc, 0] + size], shift, counts, ordered)
        least = math.ceil(threshold * size - _ROUNDING)
        end, found, steps_left = size - max(1, least) + 1, 0, min(most_comparisons, 1 << 30) * size

        for at in range(first, end):
            # If the two share nothing before this shingle, a larger document cannot reach the threshold.
            largest = (size - at) * (1 + threshold) / threshold - size + _ROUNDING
            posting, check = np.int64(heads[ordered[at] >> shift]), np.int32(ordered[at])
            while posting and matches[doc] == NO_MATCH:
                kept, steps_left = postings[posting, _DOC], steps_left - 1
                fits = spans[kept, 1] <= largest
                is_new = fits and postings[posting, _CHECK] == check and met_by[kept] != doc
                is_new = is_new and spans[kept, 1] >= least
                if steps_left < 0 or (is_new and found == most_comparisons):
                    matches[doc] = CUT_SHORT
                elif is_new:
                    met_by[kept], candidates[found] = doc, kept
                    found += 1
                posting = np.int64(postings[posting, _OLDER if fits else _SMALLER])

        for index in range(found - 1, -1, -1):
            if not 0 <= matches[doc] < candidates[index]:
                similarity = _jaccard(shingles, spans, doc, candidates[index], threshold)
                if similarity >= threshold:
                    matches[doc], values[doc] = candidates[index], similarity

        for at in range(first, end if matches[doc] < 0 else first):
            older = smaller = np.int64(heads[ordered[at] >> shift])
            while smaller and spans[postings[smaller, _DOC], 1] >= size:
                smaller = np.int64(postings[smaller, _SMALLER])
            posted += 1
            postings[posted, _DOC], postings[posted, _CHECK] = doc, np.int32(ordered[at])
            postings[posted, _OLDER], postings[posted, _SMALLER] = older, smaller
            heads[ordered[at] >> shift] = posted
