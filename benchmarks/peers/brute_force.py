"""Judges a fuzzy dedup by the exact Jaccard similarity of every pair of documents."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

SHINGLE_WORDS = 5


def similar_pairs(texts: Sequence[str], threshold: float) -> list[tuple[int, int]]:
    """The pairs of indexes whose sets of five-word shingles (ASCII case folded) reach the threshold."""
    numbers: dict[bytes, int] = {}
    sets = []
    for text in texts:
        words = text.encode().lower().split()
        starts = range(max(1, len(words) - SHINGLE_WORDS + 1))
        shingles = {b" ".join(words[start : start + SHINGLE_WORDS]) for start in starts}
        sets.append([numbers.setdefault(shingle, len(numbers)) for shingle in shingles])
    sizes = np.array([len(shingles) for shingles in sets])
    holds = sparse.csr_array((np.ones(sizes.sum(), np.int32), np.concatenate(sets), [0, *sizes.cumsum()]))
    shared = sparse.triu(holds @ holds.T, k=1).tocoo()
    similar = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data) >= threshold
    return list(zip(shared.row[similar].tolist(), shared.col[similar].tolist(), strict=True))


def accuracy(pairs: Sequence[tuple[int, int]], documents: int, kept: set[int]) -> dict[str, float]:
    """Precision and recall, whichever copy a tool prefers to keep.

    A removal is right if a similar document was kept. A pair is found unless both were kept.
    """
    rightly_removed = {a if b in kept else b for a, b in pairs if (a in kept) != (b in kept)}
    found = sum(a not in kept or b not in kept for a, b in pairs)
    return {"precision": len(rightly_removed) / (documents - len(kept)), "recall": found / len(pairs)}
