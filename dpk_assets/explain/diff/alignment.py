"""Lines up the documents of inputs that were edited, so that one new line does not change all after it."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from dpk_assets.explain.diff.hashes import hashed
from dpk_assets.explain.diff.sides import all_inputs
from dpk_assets.explain.diff.streams import KEY, PLACE_BITS, Cursor, Numbering, no_rows, windows
from dpk_assets.explain.output import Output
from resources.store.identity import Docs
from resources.store.reader import AssetReader
from transforms.columns import LINEAGE

LOOK_AHEAD = 200_000
"""Documents. After a longer run of new ones, the two sides do not meet again."""
_NAMES = {"whole": pl.UInt64, "title": pl.UInt64}
"""Documents are paired by title and text, and those left over by title. Untitled ones all have the same."""

Names = NDArray[np.uint64]
Pairs = NDArray[np.int64]
"""Row numbers, in two rising columns."""


def numberings(a: Output, b: Output, edited: Collection[str]) -> tuple[Numbering, Numbering]:
    ranks = {source: rank for rank, source in enumerate(all_inputs(a, b))}
    plain = Numbering(a, ranks), Numbering(b, ranks)
    cursors = [_named(numbering, edited) for numbering in plain]
    runs = [[np.zeros((1, 2), np.int64)] for _ in plain]
    for first in sorted(ranks[source] << PLACE_BITS for source in edited):
        last = first + (1 << PLACE_BITS) - 1
        for placed in _placed([_within(cursor, first, last) for cursor in cursors], first):
            for found, (keys, places) in zip(runs, placed, strict=True):
                shifts = places - keys
                found.append(np.c_[keys, shifts][np.diff(shifts, prepend=shifts[:1] - 1) != 0])
        for found in runs:
            found.append(np.array([[last + 1, 0]]))
    one, other = (np.concatenate(found).T.copy() for found in runs)
    return replace(plain[0], starts=one[0], shifts=one[1]), replace(
        plain[1], starts=other[0], shifts=other[1]
    )


def _named(numbering: Numbering, edited: Collection[str]) -> Cursor:
    """Every document is in its source's table or ledger."""
    output, empty = numbering.output, no_rows(**_NAMES)
    shards = {shard for source in edited for shard in output.catalog.inputs[source].shards}

    def frames(rows: AssetReader, contents: list[str]) -> Iterator[pl.DataFrame]:
        titled = rows.has_text("title")
        for frame, batch in numbering.read(rows, [*contents, *["title"] * titled], shards):
            title = hashed(
                batch["title"] if titled else pa.chunked_array([pa.nulls(len(batch), pa.string())])
            )
            whole = pl.DataFrame({"title": title} | {name: hashed(batch[name]) for name in contents})
            yield frame.with_columns(whole=whole.hash_rows(), title=title)

    cursors = []
    for step in output.source_steps.values():
        table, text = output.stored_rows(step), step.options["text_column"]
        contents = [text] if text in table.schema.names else sorted({*table.schema.names} - {*LINEAGE})
        cursors += [Cursor(frames(table, contents), empty), Cursor(frames(table.ledger(), []), empty)]
    return Cursor((pl.concat(window).sort(KEY) for window in windows(*cursors)), empty)


def _within(cursor: Cursor, first: int, last: int) -> Iterator[pl.DataFrame]:
    return (frame.filter(pl.col(KEY) >= first) for frame in cursor.up_to(last))


def _placed(sides: list[Iterator[pl.DataFrame]], place: int) -> Iterator[list[tuple[Docs, Docs]]]:
    """For a stretch of each side, its keys and their new places. Partners get the same."""
    held, ended = [no_rows(**_NAMES)] * 2, [False, False]
    while not all(ended):
        for side, frames in enumerate(sides):
            while len(held[side]) < 2 * LOOK_AHEAD and not ended[side]:
                ended[side] = (frame := next(frames, None)) is None
                held[side] = held[side] if frame is None else held[side].vstack(frame)
        pairs, ends = pair(*(h.select(*_NAMES).to_numpy() for h in held)), [*map(len, held)]
        if not all(ended) and len(pairs):
            # Those near the end may have better partners that are still to be read.
            pairs = pairs[: max(1, int((pairs.max(axis=1) < LOOK_AHEAD).sum()))]
            ends = (pairs[-1] + 1).tolist()
        # Between two pairs, A's rows come first. Each moves on by the other side's lone rows before it.
        lone = np.vstack([pairs, ends]) - np.arange(len(pairs) + 1)[:, None]
        left, right = np.arange(ends[0]), np.arange(ends[1])
        left += np.append(0, lone[:, 1])[np.searchsorted(pairs[:, 0], left, "right")]
        right += lone[:, 0][np.searchsorted(pairs[:, 1], right)]
        yield [(h[KEY][: len(at)].to_numpy(), place + at) for h, at in zip(held, (left, right), strict=True)]
        held, place = [h[end:] for h, end in zip(held, ends, strict=True)], place + sum(ends) - len(pairs)


def pair(a: Names, b: Names) -> Pairs:
    """Pairs rows in order, by their first column, and then those between two pairs by the next."""
    if not (a.size and b.size):
        return np.empty((0, 2), np.int64)
    if not len(anchors := _anchors(a[:, 0], b[:, 0])):
        return pair(a[:, 1:], b[:, 1:])
    starts, ends = np.vstack([[0, 0], anchors + 1]), np.vstack([anchors, [len(a), len(b)]])
    is_single = (ends - starts == 1).all(axis=1)
    single = starts[is_single]
    found = [anchors, single[(a[single[:, 0]] == b[single[:, 1]]).any(axis=1)]]
    for gap in np.flatnonzero((ends > starts).all(axis=1) & ~is_single):
        (i, j), (end_i, end_j) = starts[gap], ends[gap]
        found.append(pair(a[i:end_i], b[j:end_j]) + starts[gap])
    return np.sort(np.vstack(found), axis=0)


def _anchors(a: Names, b: Names) -> Pairs:
    """The common start and end or, failing those, the longest chain of values that each has once."""
    shorter = min(len(a), len(b))
    head = int(np.append(a[:shorter] == b[:shorter], False).argmin())
    tail = int(np.append(a[::-1][: shorter - head] == b[::-1][: shorter - head], False).argmin())
    if head or tail:
        return np.vstack([np.c_[:head, :head], np.c_[len(a) - tail : len(a), len(b) - tail : len(b)]])
    once = [
        (values[counts == 1], at[counts == 1])
        for values, at, counts in (np.unique(side, return_index=True, return_counts=True) for side in (a, b))
    ]
    _, left, right = np.intersect1d(once[0][0], once[1][0], assume_unique=True, return_indices=True)
    pairs: Pairs = np.c_[once[0][1][left], once[1][1][right]]
    pairs = pairs[np.argsort(pairs[:, 0])]
    return pairs if (np.diff(pairs[:, 1]) > 0).all() else pairs[_longest_rise(pairs[:, 1].tolist())]


def _longest_rise(values: list[int]) -> list[int]:
    lowest: list[int] = []
    lengths = []
    for value in values:
        lengths.append(length := bisect_left(lowest, value))
        lowest[length : length + 1] = [value]
    chain: list[int] = []
    for at in reversed(range(len(values))):
        if lengths[at] == len(lowest) - len(chain) - 1:
            chain.append(at)
    return chain[::-1]
