"""The columns that `chat_tokens` writes for one conversation, or for one side of a pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from transforms.shared.tokenizer import Ids

# The label that PyTorch's cross-entropy leaves out.
IGNORED = -100
IDS, LABELS, RENDERED, LENGTH, TRAINED = "input_ids", "labels", "rendered", "token_count", "trained_count"
OF_REJECTED = "rejected_"
"""Starts the names of the same columns for a pair's rejected side."""
_PIECE = pa.struct([("text", pa.string()), ("trained", pa.bool_())])
TYPES = {
    IDS: pa.list_(pa.int32()),
    LABELS: pa.list_(pa.int32()),
    RENDERED: pa.list_(_PIECE),
    LENGTH: pa.int64(),
    TRAINED: pa.int64(),
}


@dataclass
class Labelled:
    ids: Ids
    trained: list[tuple[int, int]]
    """Stretches of `ids`."""
    pieces: list[str]
    """The text. Every second piece is trained on."""


def token_columns(rows: Sequence[Labelled | None]) -> dict[str, pa.Array]:
    present = [row for row in rows if row]
    if not present:
        return {name: pa.nulls(len(rows), kind) for name, kind in TYPES.items()}
    absent = np.array([row is None for row in rows])
    edges = np.cumsum([0, *(len(row.ids) if row else 0 for row in rows)])
    ids = np.concatenate([row.ids for row in present], dtype=np.int32)
    labels = np.full(len(ids), IGNORED, np.int32)
    for row, first in zip(rows, edges.tolist(), strict=False):
        for start, end in row.trained if row else ():
            labels[first + start : first + end] = ids[first + start : first + end]
    trained = [sum(end - start for start, end in row.trained) if row else None for row in rows]
    counts = np.cumsum([0, *(len(row.pieces) if row else 0 for row in rows)]).tolist()
    is_trained = [at % 2 == 1 for start, end in pairwise(counts) for at in range(end - start)]
    texts = pa.array(chain.from_iterable(row.pieces for row in present), pa.string())
    pieces = pa.StructArray.from_arrays([texts, pa.array(is_trained)], fields=list(_PIECE))
    return {
        IDS: pa.ListArray.from_arrays(edges, ids, mask=pa.array(absent)),
        LABELS: pa.ListArray.from_arrays(edges, labels, mask=pa.array(absent)),
        RENDERED: pa.ListArray.from_arrays(counts, pieces, mask=pa.array(absent)),
        LENGTH: pa.array(np.diff(edges), mask=absent),
        TRAINED: pa.array(trained, pa.int64()),
    }
