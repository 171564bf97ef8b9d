"""Reducers that read a bucket twice and hold only its distinct keys, so that boilerplate costs no memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from transforms.corpus import DOC, KEPT, Bucket
from transforms.frames import pl

HASH, CHECK = "hash", "check"
"""Together 96 bits of a piece's hash. 64 would confuse some pieces of a large crawl."""
ROWS_AT_ONCE = 1 << 20


def later_pieces(bucket: Bucket) -> Iterator[pl.DataFrame]:
    """From (`HASH`, `CHECK`, `DOC`, start, end) to a span for each piece that an earlier document has."""
    firsts = _folded(bucket, _first_of_each).select(HASH, CHECK, pl.col(DOC).alias(KEPT), kept_start="start")
    for rows in _gathered(bucket):
        yield rows.join(firsts, [HASH, CHECK]).filter(pl.col(DOC) != pl.col(KEPT)).drop(HASH, CHECK)


def shared_keys(bucket: Bucket) -> Iterator[pl.DataFrame]:
    """The rows (`HASH`, `DOC`) whose hash several documents have."""
    shared = _folded(bucket, _first_and_last).filter(pl.col(HASH).is_duplicated()).select(HASH)
    for rows in _gathered(bucket):
        yield rows.join(shared, HASH, "semi")


def _first_of_each(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(DOC, "start").unique([HASH, CHECK], keep="first")


def _first_and_last(rows: pl.DataFrame) -> pl.DataFrame:
    ends = rows.group_by(HASH).agg(first=pl.min(DOC), last=pl.max(DOC))
    lasts = ends.filter(pl.col("first") != pl.col("last")).select(HASH, pl.col("last").alias(DOC))
    return pl.concat([ends.select(HASH, pl.col("first").alias(DOC)), lasts])


def _folded(bucket: Bucket, shrink: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    so_far: list[pl.DataFrame] = []
    for rows in _gathered(bucket):
        so_far = [shrink(pl.concat([*so_far, rows]))]
    return so_far[0]


def _gathered(bucket: Bucket) -> Iterator[pl.DataFrame]:
    pending, rows = [], 0
    for frame in bucket:
        pending.append(frame)
        if (rows := rows + len(frame)) >= ROWS_AT_ONCE:
            yield pl.concat(pending, rechunk=True)
            pending, rows = [], 0
    if pending:
        yield pl.concat(pending, rechunk=True)
