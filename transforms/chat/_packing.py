"""Packs whole conversations into sequences, by best fit with the longest first."""

from bisect import bisect_left, insort
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.chat._token_columns import IDS, LABELS, LENGTH

# So many sequences' worth of conversations are packed at a time. More would gain little, and take memory.
WINDOW = 256
MOST_TOKENS = 1 << 22


class Packer:
    """Takes conversations in corpus order. How they come in batches has no bearing on the sequences."""

    def __init__(self, length: int) -> None:
        self._length, self._window = length, max(min(WINDOW * length, MOST_TOKENS), 4 * length)
        self._waiting: list[pa.Table] = []
        self._tokens = 0

    def add(self, rows: pa.Table) -> Iterator[pa.Table]:
        self._waiting.append(rows)
        self._tokens += pc.sum(rows[LENGTH], min_count=0).as_py()
        while self._tokens > self._window:
            rows = pa.concat_tables(self._waiting)
            ends = rows[LENGTH].to_numpy().cumsum()
            taken = int(np.searchsorted(ends, self._window, "right"))
            self._waiting, self._tokens = [rows[taken:]], self._tokens - int(ends[taken - 1])
            yield self._packed(rows[:taken])

    def finish(self) -> Iterator[pa.Table]:
        if self._tokens:
            yield self._packed(pa.concat_tables(self._waiting))

    def _packed(self, rows: pa.Table) -> pa.Table:
        # In the order of their first conversations, or the long ones would come first in every window.
        sequences = sorted(map(sorted, best_fit(rows[LENGTH].to_pylist(), self._length)))
        rows = rows.take(np.concatenate(sequences)).combine_chunks()
        lengths = rows[LENGTH].to_numpy()
        members, starts = np.cumsum([0, *map(len, sequences)]), np.append(0, lengths.cumsum())
        positions = (np.arange(starts[-1]) - starts[:-1].repeat(lengths)).astype(np.int32)
        tokens = {name: rows[name].chunk(0).flatten() for name in (IDS, LABELS)} | {"position_ids": positions}
        identities = rows.drop_columns([IDS, LABELS, LENGTH]).to_struct_array().combine_chunks()
        each = {"seq_lengths": lengths.astype(np.int32), "documents": identities}
        return pa.table(
            {name: pa.ListArray.from_arrays(starts[members], values) for name, values in tokens.items()}
            | {name: pa.ListArray.from_arrays(members, values) for name, values in each.items()}
        )


def best_fit(lengths: list[int], size: int) -> list[list[int]]:
    """The numbers of the items in each bin."""
    bins: list[list[int]] = []
    rooms: list[tuple[int, int]] = []
    for item in sorted(range(len(lengths)), key=lambda item: -lengths[item]):
        if (at := bisect_left(rooms, (lengths[item], 0))) < len(rooms):
            room, number = rooms.pop(at)
        else:
            room, number = size, len(bins)
            bins.append([])
        bins[number].append(item)
        insort(rooms, (room - lengths[item], number))
    return bins
