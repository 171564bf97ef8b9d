"""Which shards share a pair of Megatron's files.

Megatron cuts the documents of each pair by `--split`, with validation and test at the end, and stops if a
share holds no whole sample. That depends on the lengths of a pair's last documents, so those are checked.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from numpy.typing import NDArray

SHORTEST_SAMPLE = 64
MOST_ORDERS = 16


@dataclass(frozen=True)
class Pairing:
    lengths: Mapping[str, NDArray[np.int32]]
    """Of each shard's documents."""
    sequence_length: int
    smallest_share: float

    def pairs(self) -> list[list[str]]:
        """Each pair's shards, in order. Where even all shards together are too few, they are one pair."""
        pairs, rest = self._gather(sorted(self.lengths), 0)
        pairs.sort(key=lambda pair: (sum(self._tokens[shard] for shard in pair), pair), reverse=True)
        while rest and pairs and not self._suffices(rest):
            rest = self._arranged([*rest, *pairs.pop()])
        return [*pairs, rest] if rest else pairs

    def _gather(self, shards: Sequence[str], depth: int) -> tuple[list[list[str]], list[str]]:
        """The pairs that these shards fill, and the shards left over.

        Shards meet by the hashes of their names, so that one that comes, goes or changes leaves most pairs
        as they were, whatever the output's history.
        """
        pairs: list[list[str]] = []
        rest = list(shards)
        if len(shards) > 1:
            sides = [xxhash.xxh3_64_intdigest(shard.encode(), depth) & 1 for shard in shards]
            halves = ([s for s, side in zip(shards, sides, strict=True) if side == half] for half in (0, 1))
            (left, left_rest), (right, right_rest) = (self._gather(half, depth + 1) for half in halves)
            pairs, rest = left + right, self._arranged(left_rest + right_rest)
        return ([*pairs, rest], []) if rest and self._suffices(rest) else (pairs, rest)

    def _arranged(self, shards: Sequence[str]) -> list[str]:
        """In order of their names, unless another shard at the end serves more splits or longer samples."""
        by_name = sorted(shards)
        largest = sorted(by_name, key=self._tokens.__getitem__, reverse=True)[:MOST_ORDERS]
        others = ([*(shard for shard in by_name if shard != last), last] for last in largest)
        return max([by_name, *others], key=self._merit) if len(shards) > 1 else by_name

    def _suffices(self, shards: Sequence[str]) -> bool:
        # A sample takes one token more than the sequence length: the last label.
        return bool(self._shares(shards).min() > self.sequence_length)

    def _merit(self, shards: Sequence[str]) -> int:
        thinnest = np.minimum.accumulate(self._shares(shards))
        halvings = np.arange(max(1, (self.sequence_length // SHORTEST_SAMPLE).bit_length()))
        return int((thinnest[:, None] > self.sequence_length >> halvings).sum())

    def _shares(self, shards: Sequence[str]) -> NDArray[np.int64]:
        """The tokens in each of the slices of `_cuts`."""
        lengths = np.concatenate([self.lengths[shard] for shard in shards])
        edges = np.append(0, lengths.cumsum(dtype=np.int64))
        # Where a cut falls on a half, Megatron's sums of floats may round it either way.
        starts, ends = self._cuts * len(lengths)
        firsts, lasts = np.floor(starts + 0.5001).astype(int), np.ceil(ends - 0.5001).astype(int)
        return np.asarray(edges[lasts] - edges[firsts])

    @cached_property
    def _cuts(self) -> NDArray[np.float64]:
        """The starts and ends of the last ten hundredths, the last ten thousandths and so on.

        Each share of the usual splits is one of these slices, or holds one.
        Those that most splits need come first.
        """
        sizes = sorted(
            {self.smallest_share, *(10.0**-n for n in range(2, 7) if 10.0**-n > self.smallest_share)}
        )
        slices = [
            (back, size) for backs in (range(2), range(2, 10)) for size in reversed(sizes) for back in backs
        ]
        return np.array([(1 - (back + 1) * size, 1 - back * size) for back, size in slices]).T

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return {shard: int(lengths.sum()) for shard, lengths in self.lengths.items()}
