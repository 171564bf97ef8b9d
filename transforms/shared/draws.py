"""Fixed random numbers: the same seed and key give the same draw on any machine, in any batch."""

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from transforms.columns import CHUNK, POSITION, SOURCE, is_text

Draws = NDArray[np.uint64]


def by_value(values: pa.Array | pa.ChunkedArray, purpose: str, seed: int) -> Draws:
    """`purpose` keeps the draws of two sorts of step apart. A number draws as its digits do."""
    salt = xxhash.xxh3_64_intdigest(f"{purpose} {seed}".encode())
    try:
        texts = values if is_text(values.type) else values.cast(pa.large_string())
        keys = texts.cast(pa.large_binary()).to_pylist()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        keys = [repr(value).encode() for value in values.to_pylist()]
    return np.fromiter((xxhash.xxh3_64_intdigest(key or b"", salt) for key in keys), np.uint64, len(keys))


def by_identity(batch: pa.Table, purpose: str, seed: int) -> Draws:
    sources = batch[SOURCE].combine_chunks().dictionary_encode()
    draws = by_value(sources.dictionary, purpose, seed)[sources.indices.to_numpy()]
    draws = _scrambled(draws + batch[POSITION].to_numpy().astype(np.uint64))
    chunks = batch[CHUNK].to_numpy() if CHUNK in batch.schema.names else np.zeros(len(batch))
    return _scrambled(draws + chunks.astype(np.uint64))


def by_group(batch: pa.Table, column: str, otherwise: Draws, purpose: str, seed: int) -> Draws:
    """Rows with a null are in no group, and keep the draw that they have."""
    return np.where(np.asarray(batch[column].is_null()), otherwise, by_value(batch[column], purpose, seed))


def fractions(draws: Draws) -> NDArray[np.float64]:
    """In [0, 1)."""
    return (draws >> np.uint64(11)) / float(1 << 53)


def ranges(draws: Draws, count: int) -> NDArray[np.int64]:
    """Which of `count` equal ranges each lies in. A multiple of `count` only divides them further."""
    return ((draws >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int64)


def _scrambled(values: Draws) -> Draws:
    """The finalizer of SplitMix64."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
