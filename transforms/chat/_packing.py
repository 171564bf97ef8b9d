"""Packs whole conversations into sequences, by best fit with the longest first."""

from bisect import bisect_left, insort

import numpy as np
import pyarrow as pa

from transforms.chat._token_columns import IDS, LABELS, LENGTH
from transforms.chat._windows import Windows

# So many sequences' worth of conversations are packed at a time. More would gain little, and take memory.
WINDOW = 256
MOST_TOKENS = 1 << 22


def windows(length: int) -> Windows:
    size = max(min(WINDOW * length, MOST_TOKENS), 4 * length)
    return Windows(size, lambda rows: rows[LENGTH].to_numpy())


def packed(rows: pa.Table, length: int) -> pa.Table:
    # In the order of their first conversations, or the long ones would come first in every window.
    sequences = sorted(map(sorted, best_fit(rows[LENGTH].to_pylist(), length)))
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
