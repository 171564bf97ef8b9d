"""Fuzzy dedup's two decisions: which documents may be alike, and which of those really go."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile

import numpy as np
import polars as pl

from transforms.corpus import DOC, IS_REFERENCE, KEPT, Bucket
from transforms.dedup._bits import count_bits
from transforms.dedup._groups import GROUP, OTHER
from transforms.dedup._matching import CUT_SHORT, match_groups
from transforms.dedup._shingles import Hashes
from transforms.dedup._union_find import Nodes, roots, unite
from transforms.jit import kernel

CROWD = 4096
"""If more documents than this share a band, all of them are linked, whatever their sketches."""
SHINGLES_IN_MEMORY = 24 << 20


def link_candidates(bucket: Bucket, most_differing_bits: int) -> Iterator[pl.DataFrame]:
    """Links between documents that share a band and have similar sketches; just enough to connect them."""
    earlier: list[pl.DataFrame] = []
    for piece in bucket.pieces("band"):
        rows = pl.concat([*earlier, piece])
        earlier = [rows.tail(CROWD + 1)]
        bands = rows["band"].to_numpy()
        order = _shared(bands)
        order = order[np.argsort(bands[order])]
        keys = rows[order]
        docs, nodes = np.unique(keys[DOC].to_numpy(), return_inverse=True)
        parents = np.arange(len(docs))
        sketches = np.array([keys["sketch_low"].to_numpy(), keys["sketch_high"].to_numpy()])
        _link(bands[order], nodes, sketches, most_differing_bits, CROWD, parents)
        yield pl.DataFrame({DOC: docs, OTHER: docs[roots(parents)]}).filter(pl.col(DOC) != pl.col(OTHER))


def _shared(bands: Hashes) -> Nodes:
    """The rows whose band may occur twice. Most do not, and need no sorting."""
    slots = (bands >> np.uint64(61 - len(bands).bit_length())).view(np.int64)
    return np.flatnonzero(_met_twice(slots, np.zeros(8 << len(bands).bit_length(), np.uint8)))


def walk_groups(
    bucket: Bucket,
    best_first: Callable[[pl.DataFrame, str], pl.DataFrame],
    threshold: float,
    most_comparisons: int,
) -> pl.DataFrame:
    """Take each group from its best document on, and match every document against the kept ones before it.

    Gives the documents that have a match, with `KEPT`, and those whose search was cut short, without.
    """
    rows, shingles = _load(bucket)
    rows = best_first(rows.with_columns(start=pl.col("size").cum_sum() - pl.col("size")), GROUP)
    spans = np.column_stack([rows["start"].to_numpy(), rows["size"].to_numpy()])
    sizes = rows[GROUP].rle().struct.field("len").to_numpy().astype(np.int64)
    stays = rows[IS_REFERENCE].to_numpy() if IS_REFERENCE in rows.columns else np.zeros(len(rows), bool)
    matches, similarities = match_groups(shingles, spans, sizes, stays, threshold, most_comparisons)
    docs, removed = rows[DOC].to_numpy(), matches >= 0
    found = pl.DataFrame({DOC: docs[removed], KEPT: docs[matches[removed]], "value": similarities[removed]})
    return pl.concat([found, pl.DataFrame({DOC: docs[matches == CUT_SHORT]})], how="diagonal")


def _load(bucket: Bucket) -> tuple[pl.DataFrame, Hashes]:
    """The documents, and their shingles one after another: in a mapped file, if they outgrow memory."""
    frames, held, file = [], [], None
    with ExitStack() as stack:
        count = 0
        for frame in bucket:
            sizes = frame["shingles"].list.len().cast(pl.Int64)
            rest = frame.select(pl.exclude("shingles"), size=sizes).to_arrow()
            # A copy, since these columns share one buffer with the shingles and would keep them in memory.
            frames.append(pl.DataFrame(rest.take(np.arange(len(rest)))))
            held.append(frame["shingles"].to_arrow().flatten().to_numpy())
            if (count := count + len(held[-1])) > SHINGLES_IN_MEMORY:
                file = file or stack.enter_context(TemporaryFile())
                file.writelines(part.data for part in held)
                file.flush()
                held.clear()
        return pl.concat(frames), np.memmap(file, np.uint64) if file else np.concatenate(held)


@kernel
def _met_twice(slots: Nodes, counts: np.ndarray) -> np.ndarray:
    for slot in slots:
        counts[slot] = min(counts[slot] + 1, 2)
    twice = np.empty(len(slots), np.bool_)
    for row in range(len(slots)):
        twice[row] = counts[slots[row]] == 2
    return twice


@kernel
def _link(
    bands: Hashes, nodes: Nodes, sketches: Hashes, most_differing_bits: int, crowd: int, parents: Nodes
) -> None:
    """Which documents get connected does not depend on their order, nor on those of other bands."""
    low, high, start = sketches[0], sketches[1], 0
    for end in range(1, len(bands) + 1):
        if end < len(bands) and bands[end] == bands[start]:
            continue
        united = True
        for row in range(start + 1, end):
            joined = False
            for earlier in range(start, row):
                bits = count_bits(low[row] ^ low[earlier]) + count_bits(high[row] ^ high[earlier])
                if bits <= most_differing_bits or end - start > crowd:
                    unite(parents, nodes[row], nodes[earlier])
                    joined = True
                    if united:
                        break
            united &= joined
        start = end
