"""Fuzzy dedup's two decisions: which documents may be alike, and which of those really go."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from transforms.corpus import DOC, KEPT, Bucket
from transforms.dedup._bits import count_bits
from transforms.dedup._groups import GROUP, OTHER
from transforms.dedup._minhash import SKETCH_BITS
from transforms.dedup._shingles import Hashes
from transforms.dedup._union_find import Nodes, roots, unite
from transforms.jit import kernel

WINDOW = 256
"""Within one band's bucket, a document meets at most this many earlier ones."""
MAPPED_SHINGLES = 8 << 20
"""The shingle file is mapped afresh after this many, which gives the memory back."""


def link_candidates(bucket: Bucket, most_differing_bits: int) -> Iterator[pl.DataFrame]:
    """Links between documents that share a band and have similar sketches; just enough to connect them."""
    earlier: list[pl.DataFrame] = []
    for piece in bucket.pieces("band"):
        rows = pl.concat([*earlier, piece])
        earlier = [rows.tail(WINDOW)]
        keys = rows.filter(pl.col("band").is_duplicated()).sort("band", DOC)
        docs, nodes = np.unique(keys[DOC].to_numpy(), return_inverse=True)
        parents = np.arange(len(docs))
        sketches = np.column_stack([keys["sketch_low"].to_numpy(), keys["sketch_high"].to_numpy()])
        _link(keys["band"].to_numpy().copy(), nodes, sketches, most_differing_bits, parents)
        yield pl.DataFrame({DOC: docs, OTHER: docs[roots(parents)]}).filter(pl.col(DOC) != pl.col(OTHER))


def walk_groups(
    bucket: Bucket,
    best_first: Callable[[pl.DataFrame, str], pl.DataFrame],
    threshold: float,
    most_differing_bits: int,
    most_comparisons: int,
) -> pl.DataFrame:
    """Take each group from its best document on, and match every document against the kept ones before it."""
    with TemporaryFile() as file:
        # A group can outgrow memory, so its shingles wait on disk.
        frames = []
        for frame in bucket:
            file.write(frame["shingles"].to_arrow().flatten().to_numpy().data)
            frames.append(
                frame.select(pl.exclude("shingles"), size=pl.col("shingles").list.len().cast(pl.Int64))
            )
        file.flush()
        rows = best_first(
            pl.concat(frames).with_columns(start=pl.col("size").cum_sum() - pl.col("size")), GROUP
        )
        spans = np.column_stack([rows["start"].to_numpy(), rows["size"].to_numpy()])
        sketches = np.array(rows["sketch"].to_numpy(), order="C")
        # Two groups may share a band. They stay apart, whether or not they land in one bucket.
        bands = rows["bands"].to_numpy() + rows[GROUP].to_numpy().astype(np.uint64)[:, None]
        slots = (pl.Series(bands.ravel()).rank("dense") - 1).to_numpy().astype(np.int32).reshape(bands.shape)
        del bands
        latest, seen = np.full(slots.size, -1, np.int32), np.full(len(rows), -1)
        matches, similarities = np.full(len(rows), -1), np.zeros(len(rows))
        stretch = spans[:, 1].cumsum() // MAPPED_SHINGLES
        for documents in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(stretch)) + 1):
            shingles = np.asarray(np.memmap(file, np.uint64, "r"))
            limits = (threshold, most_differing_bits, most_comparisons)
            _walk(documents, shingles, spans, sketches, slots, latest, seen, *limits, matches, similarities)
    docs, removed = rows[DOC].to_numpy(), matches >= 0
    return pl.DataFrame({DOC: docs[removed], KEPT: docs[matches[removed]], "value": similarities[removed]})


@kernel
def _differing_bits(sketches: Hashes, one: int, other: int) -> int:
    total = 0
    for word in range(SKETCH_BITS // 64):
        total += count_bits(sketches[one, word] ^ sketches[other, word])
    return total


@kernel
def _link(bands: Hashes, nodes: Nodes, sketches: Hashes, most_differing_bits: int, parents: Nodes) -> None:
    start = 0
    for row in range(len(bands)):
        if bands[row] != bands[start]:
            start = row
        for earlier in range(max(start, row - WINDOW), row):
            apart = parents[nodes[row]] != parents[nodes[earlier]]
            if apart and _differing_bits(sketches, row, earlier) <= most_differing_bits:
                unite(parents, nodes[row], nodes[earlier])


@kernel
def _jaccard(one: Hashes, other: Hashes, threshold: float) -> float:
    """Of two sorted sets; or 0 as soon as it is sure to be under the threshold."""
    total = len(one) + len(other)
    most_unshared = total * (1 - threshold) / (1 + threshold) + 1
    left = right = shared = 0
    while left < len(one) and right < len(other):
        if left + right - 2 * shared > most_unshared:
            return 0.0
        mine, theirs = one[left], other[right]
        shared += mine == theirs
        left += mine <= theirs
        right += mine >= theirs
    return shared / (total - shared)


@kernel
def _walk(
    documents: Nodes,
    shingles: Hashes,
    spans: Nodes,
    sketches: Hashes,
    slots: NDArray[np.int32],
    latest: NDArray[np.int32],
    seen: Nodes,
    threshold: float,
    most_differing_bits: int,
    most_comparisons: int,
    matches: Nodes,
    similarities: NDArray[np.float64],
) -> None:
    """`latest` heads each band's chain of kept documents. A kept one's `slots` become its next links."""
    candidates = np.empty((slots.shape[1] * WINDOW, 2), np.int64)
    for doc in documents:
        start, size = spans[doc, 0], spans[doc, 1]
        count = 0
        for band in range(slots.shape[1]):
            kept, steps = np.int64(latest[slots[doc, band]]), 0
            while kept >= 0 and steps < WINDOW:
                if seen[kept] != doc:
                    seen[kept] = doc
                    bits = _differing_bits(sketches, doc, int(kept))
                    if (
                        bits <= most_differing_bits
                        and min(size, spans[kept, 1]) / max(size, spans[kept, 1]) >= threshold
                    ):
                        candidates[count, 0], candidates[count, 1] = kept, bits
                        count += 1
                kept, steps = np.int64(slots[kept, band]), steps + 1
        # The most alike go first, so that the bound cuts off the least likely.
        comparisons = 0
        for bits in range(most_differing_bits + 1 if count else 0):
            for index in range(count):
                other = candidates[index, 0]
                if (
                    candidates[index, 1] == bits
                    and comparisons < most_comparisons
                    and not 0 <= matches[doc] < other
                ):
                    comparisons += 1
                    theirs = shingles[spans[other, 0] : spans[other, 0] + spans[other, 1]]
                    similarity = _jaccard(shingles[start : start + size], theirs, threshold)
                    if similarity >= threshold:
                        matches[doc], similarities[doc] = other, similarity
        if matches[doc] < 0:
            for band in range(slots.shape[1]):
                slot = slots[doc, band]
                slots[doc, band], latest[slot] = latest[slot], doc
