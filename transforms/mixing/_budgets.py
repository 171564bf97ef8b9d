"""Takes a stated number of tokens from each part of a corpus.

Each document has a fixed draw. A part gives whole passes over all its documents, and then those with the
lowest draws. A histogram of the draws tells where that stops, so that the driver sees few documents.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from transforms.base import Context
from transforms.columns import is_number
from transforms.corpus import DOC, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.errors import UsageError
from transforms.frames import pl
from transforms.shared import draws
from transforms.splits import SPLIT, TRAIN, splits_of

COUNT, COPIES = "token_count", "copies"
BINS = 4096
CANDIDATES = 1000
"""Past the first document that does not fit, this many are tried, so that one long one leaves no gap."""


@dataclass(frozen=True)
class Cut:
    """Where one part's last, partial pass stops."""

    passes: int
    first_bin: int
    last_bin: int
    """Between these two bins, documents are chosen one by one."""
    room: int
    """The tokens that are left for them."""


class Budgeted(CorpusFilter):
    """Only documents to train on count. Its decisions give each of them its number of `COPIES`."""

    seed: int = 0
    """Another seed chooses other documents."""

    @abstractmethod
    def parts(self, batch: pa.Table) -> pa.Array | pa.ChunkedArray:
        """The name of each row's part. A null is in none, and gets no decision."""

    @abstractmethod
    def targets(self, available: Mapping[str, int]) -> Mapping[str, int]:
        """The tokens to take from each part, given those that it has."""

    def needs(self) -> list[str]:
        return [COUNT]

    def check_columns(self, schema: pa.Schema) -> None:
        if COUNT in self.needs() and not (COUNT in schema.names and is_number(schema.field(COUNT).type)):
            raise UsageError(f"it counts tokens by the column '{COUNT}'. Put `tokenization` before it.")
        super().check_columns(schema)

    def decides(self) -> Mapping[str, pa.DataType]:
        return {COPIES: pa.int64()}

    def key_columns(self) -> Collection[str]:
        return [*self.needs(), SPLIT]

    def weights_of(self, batch: pa.Table) -> NDArray[np.int64]:
        """A trainer sees each document with an end token."""
        return np.asarray(batch[COUNT].fill_null(0), np.int64) + 1

    def is_trained_on(self, batch: pa.Table) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(splits_of(batch), TRAIN))

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        drawn = draws.by_identity(batch, type(self).__name__, self.seed)
        keys = {"part": self.parts(batch), "bin": draws.ranges(drawn, BINS), "draw": drawn}
        frame = pl.DataFrame(keys | {"tokens": self.weights_of(batch), DOC: docs})
        return frame.filter(pl.Series(self.is_trained_on(batch)) & pl.col("part").is_not_null())

    def decide(self, corpus: Corpus) -> PartitionedTable:
        if not corpus.keys.rows:
            self.targets({})
            return corpus.keys
        histogram = corpus.collect(corpus.group(corpus.keys, "bin", _count_bins)).sort("part", "bin")
        bins = {str(part): rows for (part,), rows in histogram.group_by("part")}
        targets = self.targets({part: int(rows["tokens"].sum()) for part, rows in bins.items()})
        cuts = {part: _cut(rows, targets[part]) for part, rows in bins.items()}
        candidates = corpus.collect(corpus.group(corpus.keys, "bin", partial(_candidates, cuts)))
        return corpus.group(corpus.keys, "bin", partial(_copies, cuts, [*_first_fit(cuts, candidates)]))


def _count_bins(bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().group_by("part", "bin").agg(pl.sum("tokens"), documents=pl.len())


def _cut(bins: pl.DataFrame, target: int) -> Cut:
    ends = bins["tokens"].cum_sum().to_numpy()
    passes, rest = divmod(target, int(ends[-1]))
    first = int(np.searchsorted(ends, rest, "right"))
    later = bins["documents"][first + 1 :].cum_sum().to_numpy()
    last = min(first + 1 + int(np.searchsorted(later, CANDIDATES)), len(bins) - 1)
    return Cut(passes, bins["bin"][first], bins["bin"][last], rest - (int(ends[first - 1]) if first else 0))


def _of_part(cuts: Mapping[str, Cut], name: str) -> pl.Expr:
    values = {part: getattr(cut, name) for part, cut in cuts.items()}
    return pl.col("part").replace_strict(values, return_dtype=pl.Int64)


def _candidates(cuts: Mapping[str, Cut], bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().filter(
        pl.col("bin").is_between(_of_part(cuts, "first_bin"), _of_part(cuts, "last_bin"))
    )


def _first_fit(cuts: Mapping[str, Cut], candidates: pl.DataFrame) -> Iterator[int]:
    room = {part: cut.room for part, cut in cuts.items()}
    for part, tokens, doc in candidates.sort("draw", DOC).select("part", "tokens", DOC).iter_rows():
        if tokens <= room[part]:
            room[part] -= tokens
            yield doc


def _copies(cuts: Mapping[str, Cut], chosen: list[int], bucket: Bucket) -> pl.DataFrame:
    once_more = (pl.col("bin") < _of_part(cuts, "first_bin")) | pl.col(DOC).is_in(chosen)
    return bucket.collect().select(DOC, (_of_part(cuts, "passes") + once_more).alias(COPIES))
