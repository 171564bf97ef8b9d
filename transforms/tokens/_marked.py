"""Tokenizes composed and merged documents: their special tokens become ids, and their members keep track."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from transforms.errors import UsageError, did_you_mean
from transforms.shared.tokenizer import Ids, Tokenizer

Stretches: TypeAlias = Sequence[Mapping[str, Any]]


def encode_marked(
    tokenizer: Tokenizer, text: str, tokens: Stretches, members: Stretches
) -> tuple[Ids, list[dict[str, Any]] | None]:
    """The ids, and the members' stretches of them. These are unknown if a step has changed the text."""
    is_intact = bool(members) and members[-1]["start"] + members[-1]["length"] == len(text)
    starts = [member["start"] for member in members] if is_intact else []
    before, after = tokenizer.marks
    places, pieces = zip(*_pieces(tokenizer, text, tokens, starts), strict=True)
    ids = np.concatenate([before, *pieces, after])
    if not is_intact:
        return ids, None
    offsets = np.cumsum([len(before), *map(len, pieces)])
    edges = [0, *offsets[np.searchsorted(places, starts[1:])].tolist(), len(ids)]
    return ids, [
        {**member, "start": edges[at], "length": edges[at + 1] - edges[at]}
        for at, member in enumerate(members)
    ]


def _pieces(
    tokenizer: Tokenizer, text: str, tokens: Stretches, starts: list[int]
) -> Iterator[tuple[int, Ids]]:
    """Consecutive ids, each with the character at which they start."""
    ends = [*(token["start"] for token in tokens), len(text)]
    begins = [0, *(token["start"] + len(token["token"]) for token in tokens)]
    spans = list(zip(begins, ends, strict=True))
    cuts = [starts[bisect_left(starts, begin + 1) : bisect_left(starts, end)] for begin, end in spans]
    uncut = [text[begin:end] for (begin, end), inner in zip(spans, cuts, strict=True) if not inner]
    encoded = iter(tokenizer.encode(pa.array(uncut, pa.large_string()), bare=True))
    for number, (begin, end) in enumerate(spans):
        if cuts[number]:
            inner = [cut - begin for cut in cuts[number]]
            yield from ((begin + at, ids) for at, ids in tokenizer.encode_in_pieces(text[begin:end], inner))
        else:
            yield begin, next(encoded).values.to_numpy()
        if number < len(tokens):
            yield end, np.array([_id(tokenizer, text, tokens[number]["token"], end)], np.int64)


def _id(tokenizer: Tokenizer, text: str, token: str, start: int) -> int:
    if not text.startswith(token, start):
        raise UsageError(
            "a step has changed a text after its special tokens were placed. "
            "Move that step above the one that merges or composes."
        )
    if token not in tokenizer.added_ids:
        hint = did_you_mean(token, tokenizer.added_ids, "special tokens")
        raise UsageError(f"the tokenizer has no special token '{token}'. {hint}")
    return tokenizer.added_ids[token]
