"""Semantic dedup's verdict: which documents of a group really go."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from transforms.corpus import DOC, KEPT, Bucket
from transforms.dedup._cells import BLOCK, gathered, least_product, matrix, rounded
from transforms.dedup._groups import GROUP

VECTOR, WINDOWS = "vector", "windows"
WALKED_AT_ONCE = 128
MOST_COMPARISONS = 100
"""A document is checked against so many kept ones, the closest first."""

Vectors = NDArray[Any]


def walk_groups(
    bucket: Bucket, best_first: Callable[[pl.DataFrame, str], pl.DataFrame], threshold: float
) -> pl.DataFrame:
    """Take each group from its best document on, and match every document against the kept ones before it."""
    vectors_held = (pl.col(WINDOWS).list.len().fill_null(0) + 1).sum()
    rows = best_first(gathered(bucket, GROUP, VECTOR, vectors_held), GROUP)
    vectors, windows, docs = matrix(rows[VECTOR]), rows[WINDOWS].to_arrow(), rows[DOC].to_numpy()

    def windows_of(row: int) -> Vectors:
        own = windows[row].values
        return vectors[row : row + 1] if own is None else own.flatten().to_numpy().reshape(len(own), -1)

    def similarity(row: int, kept: int) -> float | None:
        cosine = float(cosines(vectors[row], vectors[kept]))
        is_copy = cosine >= threshold and _coverage(windows_of(row), windows_of(kept)) >= threshold
        return cosine if is_copy else None

    groups = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows[GROUP].to_numpy())) + 1)
    found = [
        (docs[row], docs[kept], cosine)
        for group in groups
        for row, kept, cosine in _walk(group, vectors, least_product(threshold), similarity)
    ]
    return pl.DataFrame(found, {DOC: pl.Int64, KEPT: pl.Int64, "value": pl.Float64}, orient="row")


def cosines(ones: Vectors, others: Vectors) -> NDArray[np.float64]:
    """Row by row. That of equal vectors is exactly 1."""
    ones, others = ones.astype(np.float64), others.astype(np.float64)
    return np.asarray((ones * others).sum(-1) / np.sqrt((ones * ones).sum(-1) * (others * others).sum(-1)))


def _walk(
    group: NDArray[np.int64], vectors: Vectors, least: float, similarity: Callable[[int, int], float | None]
) -> list[tuple[int, int, float]]:
    found, kept, points = [], np.empty(0, np.int64), np.empty((len(group), vectors.shape[1]), np.int16)
    for start in range(0, len(group), WALKED_AT_ONCE):
        rows = group[start : start + WALKED_AT_ONCE]
        others, is_kept = np.concatenate([kept, rows]), np.arange(len(kept) + len(rows)) < len(kept)
        points[len(kept) : len(others)] = asking = rounded(vectors[rows])
        products = _products(asking, points[: len(others)])
        for place, (row, own) in enumerate(zip(rows, products, strict=True), len(kept)):
            close = np.flatnonzero(is_kept & (own >= least))
            for other in others[close[np.argsort(-own[close], kind="stable")[:MOST_COMPARISONS]]]:
                if (cosine := similarity(row, other)) is not None:
                    found.append((row, other, cosine))
                    break
            else:
                is_kept[place] = True
        newly_kept = asking[is_kept[len(kept) :]]
        points[len(kept) : len(kept) + len(newly_kept)], kept = newly_kept, others[is_kept]
    return found


def _products(ones: NDArray[np.int16], others: NDArray[np.int16]) -> NDArray[np.float32]:
    blocks = (others[start : start + BLOCK].astype(np.float32) for start in range(0, len(others), BLOCK))
    return np.hstack([ones.astype(np.float32) @ block.T for block in blocks])


def _coverage(own: Vectors, kept: Vectors) -> float:
    """The mean cosine of a document's windows, each with the closest window of the kept document.

    The means of two long texts on one subject are close even if they share no passage.
    """
    if len(own) == len(kept) == 1:
        return float(cosines(own[0], kept[0]))
    points = rounded(kept)
    blocks = np.array_split(own, -(-len(own) // WALKED_AT_ONCE))
    best = [cosines(block, kept[_products(rounded(block), points).argmax(1)]) for block in blocks]
    return float(np.concatenate(best).mean())
