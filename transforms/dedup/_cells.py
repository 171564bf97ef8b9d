"""Semantic dedup's search: k-means cuts the space into cells, and documents meet within a cell.

Vectors are scaled and rounded to whole numbers, so small that float32 holds all their sums of products
exactly. No result then depends on the order of a sum, and so on a batch's shape or a processor.
"""

from collections import Counter
from collections.abc import Iterator
from math import isqrt

import faiss
import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from transforms.corpus import DOC, Bucket
from transforms.dedup._groups import OTHER
from transforms.dedup._union_find import roots, unite_all
from transforms.errors import UsageError

SCALE = 2000
"""The length of a rounded vector. Twice that, squared, is under 2**24."""
SLACK = 0.002
"""Rounding moves a cosine by a tenth of this, as a standard deviation."""
MOST_CELLS = 8192
SAMPLE_PER_CELL = 32
BLOCK = 2048
"""So many vectors are compared with as many at once."""
MOST_VALUES = 384_000_000
"""The numbers in the vectors of one cell or group, which a worker holds at two bytes each."""

CELL, POINT, DIGEST, AT_HOME = "cell", "point", "digest", "at_home"


def rounded(vectors: NDArray[np.floating]) -> NDArray[np.int16]:
    exact = vectors.astype(np.float64)
    return np.asarray(np.rint(exact * (SCALE / np.sqrt((exact * exact).sum(1, keepdims=True)))), np.int16)


def least_product(threshold: float) -> float:
    return (threshold - SLACK) * SCALE**2


def keys_of(vectors: NDArray[np.floating], docs: NDArray[np.int64]) -> pl.DataFrame:
    points = rounded(vectors)
    digests = np.fromiter((xxhash.xxh3_64_intdigest(point.tobytes()) for point in points), np.uint64)
    lists = pl.Series(points).cast(pl.List(pl.Int16))
    return pl.DataFrame({DOC: docs, DIGEST: digests, POINT: lists})


def matrix(lists: pl.Series) -> NDArray[np.generic]:
    """Lists of one length, as rows."""
    return np.asarray(lists.to_arrow().flatten().to_numpy()).reshape(len(lists), -1)


def check_one_length(lengths: set[int]) -> None:
    if len(lengths) > 1:
        raise UsageError(
            f"some embeddings have {min(lengths)} numbers and some {max(lengths)}. Use one model for all."
        )


def gathered(bucket: Bucket, by: str, vector: str, vectors: pl.Expr) -> pl.DataFrame:
    """The bucket, unless the `vectors` of one key are more than a worker should hold."""
    frames, sizes = [], Counter[int]()
    for frame in bucket:
        frames.append(frame)
        most = MOST_VALUES // len(frame[vector][0])
        for key, count in frame.group_by(by).agg(vectors).iter_rows():
            sizes[key] += count
            if sizes[key] > most:
                raise UsageError(
                    f"more than {most:,} embeddings lie close together, too many for one worker. "
                    "Put `ededup` and `fdedup` first, or raise `cosine_similarity_threshold`."
                )
    return pl.concat(frames)


def sample(bucket: Bucket, documents: int) -> pl.DataFrame:
    """The keys with the least digests: the same ones, however they fall into buckets."""
    bound = min(_sample_size(documents) * 2**64 // documents, 2**64 - 1)
    drawn = pl.col(DIGEST) <= pl.lit(bound, pl.UInt64)
    # The least of all must be there in case none is drawn, and one of each length to be checked.
    wanted = drawn | (pl.col(DIGEST) == pl.min(DIGEST).over(pl.col(POINT).list.len()))
    keys = pl.concat(frame.filter(wanted).unique(DIGEST) for frame in bucket)
    return keys.with_columns(pl.lit(0).alias(CELL), drawn=drawn)


def _sample_size(documents: int) -> int:
    return min(isqrt(documents), MOST_CELLS) * SAMPLE_PER_CELL


def train(bucket: Bucket) -> pl.DataFrame:
    """From the whole sample to the centres of the cells."""
    keys = bucket.collect().unique(DIGEST).sort(DIGEST)
    check_one_length({*keys[POINT].list.len()})
    points = matrix(keys[POINT].head(max(int(keys["drawn"].sum()), 1))).astype(np.float32)
    cells = max(len(points) // SAMPLE_PER_CELL, 1)
    means = faiss.Kmeans(points.shape[1], cells, niter=10, int_centroids=True, min_points_per_centroid=1)
    means.train(points)
    return pl.DataFrame({POINT: pl.Series(means.centroids).cast(pl.List(pl.Int16))})


def place(bucket: Bucket, centres: NDArray[np.generic], probes: int) -> Iterator[pl.DataFrame]:
    """A row for each of a document's nearest cells. The nearest is its home."""
    index = faiss.IndexFlatL2(centres.shape[1])
    index.add(centres.astype(np.float32))
    for keys in (keys for frame in bucket for keys in frame.iter_slices(BLOCK)):
        _, cells = index.search(matrix(keys[POINT]).astype(np.float32), min(probes, len(centres)))
        for rank, own in enumerate(cells.T):
            yield keys.with_columns(pl.Series(CELL, own), pl.lit(rank == 0).alias(AT_HOME))


def link_neighbours(bucket: Bucket, threshold: float) -> Iterator[pl.DataFrame]:
    """Links between close documents of a cell, of which one is at home there; just enough to connect them."""
    for _, rows in gathered(bucket, CELL, POINT, pl.len()).group_by(CELL):
        # Equal vectors are compared once.
        firsts = rows.select(DOC, pl.min(DOC).over(DIGEST).alias(OTHER))
        yield firsts.filter(pl.col(DOC) != pl.col(OTHER))
        rows = rows.filter(firsts[DOC] == firsts[OTHER]).sort(AT_HOME, descending=True)
        points, docs, parents = matrix(rows[POINT]), rows[DOC].to_numpy(), np.arange(len(rows))
        residents = points[: int(rows[AT_HOME].sum())]
        for start in range(0, len(residents), BLOCK):
            index = faiss.IndexFlatIP(points.shape[1])
            index.add(residents[start : start + BLOCK].astype(np.float32))
            for first in range(start, len(points), BLOCK):
                asking = points[first : first + BLOCK].astype(np.float32)
                ends, _, found = index.range_search(asking, least_product(threshold))
                askers = np.arange(first, first + len(asking)).repeat(np.diff(ends).astype(np.int64))
                unite_all(parents, askers, found + start)
        yield pl.DataFrame({DOC: docs, OTHER: docs[roots(parents)]}).filter(pl.col(DOC) != pl.col(OTHER))
