"""Sorts more rows than fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from transforms.frames import pl

MERGE_ROWS = 500_000
"""Rows in memory during a merge, over all sorted runs."""
PIECE_BYTES = 192 << 20


def sorted_by(frame: pl.DataFrame, order: Mapping[str, str]) -> pl.DataFrame:
    descending = [way == "descending" for way in order.values()]
    # This engine sorts by several columns three times as fast as the eager one.
    return frame.lazy().sort(list(order), descending=descending).collect(engine="streaming").rechunk()


def in_pieces(frames: Iterable[pl.DataFrame], order: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """All rows as one frame if they are few, and else as many that follow each other in this order."""
    pieces = gathered(frames, PIECE_BYTES)
    if len(first := [*islice(pieces, 2)]) < 2:
        yield from first
        return
    with ExitStack() as files:
        runs = []
        for piece in chain((first.pop() for _ in range(2)), pieces):
            file, table = files.enter_context(TemporaryFile()), sorted_by(piece, order).to_arrow()
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table, MERGE_ROWS // 16)
            file.seek(0)
            runs.append(pl.DataFrame(batch) for batch in pa.ipc.open_stream(file))
        yield from merged([*runs], order)


def merged(runs: list[Iterator[pl.DataFrame]], order: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """No unread row sorts before the least of the heads' last rows, so all up to that one can go."""
    if len(runs) == 1:
        yield from runs[0]
        return
    heads = {run: next(run) for run in runs}
    low_water = max(map(len, heads.values()), default=0)
    while heads:
        bound = sorted_by(pl.concat(head.tail(1) for head in heads.values()), order).row(0, named=True)
        ready = []
        for run, head in list(heads.items()):
            end = head.select(_up_to(bound, order).sum()).item()
            ready.append(head[:end])
            heads[run] = head[end:]
            if len(heads[run]) < low_water and (more := next(run, None)) is not None:
                heads[run] = pl.concat([heads[run], more])
            if not len(heads[run]):
                del heads[run]
        yield sorted_by(pl.concat(ready), order)


def _up_to(bound: Mapping[str, Any], order: Mapping[str, str]) -> pl.Expr:
    condition = pl.lit(True)
    for name, way in reversed(list(order.items())):
        column, limit = pl.col(name), pl.lit(bound[name])
        condition = (column > limit if way == "descending" else column < limit) | (
            column == limit
        ) & condition
    return condition


def gathered(
    frames: Iterable[pl.DataFrame], least_bytes: int, *, rechunk: bool = True
) -> Iterator[pl.DataFrame]:
    pending: list[pl.DataFrame] = []
    size = 0.0
    for frame in frames:
        pending.append(frame)
        size += frame.estimated_size()
        if size >= least_bytes:
            yield pl.concat(pending, rechunk=rechunk)
            pending, size = [], 0
    if pending:
        yield pl.concat(pending, rechunk=rechunk)
