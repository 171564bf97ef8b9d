"""The kinds of transform that look at the whole corpus.

Each shard is boiled down to keys, which are cached. `decide` then chains rounds over those keys.
It runs on the driver but holds only handles: the functions that it passes run on the workers.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context, Transform, Verdict
from transforms.frames import pl

DOC = "doc"
"""The key column that names a document: an int64 that sorts in corpus order."""
KEPT = "kept"
"""The decision column that names the document of which a removed one is a duplicate."""
BUCKET = "dpk_bucket"
"""A column that names each row's bucket outright, by its number."""
IS_REFERENCE = "dpk_is_reference"
"""A column of the batches of a step that has a `reference`: true in those of the reference."""


class PartitionedTable(Protocol):
    """A table that lies in the store, in pieces."""

    @property
    def rows(self) -> int: ...


class Bucket(Protocol):
    """All rows of some keys, in no particular order. It is never empty."""

    def __iter__(self) -> Iterator[pl.DataFrame]: ...

    def collect(self) -> pl.DataFrame: ...

    def pieces(self, by: str) -> Iterator[pl.DataFrame]:
        """For keys that may outgrow memory: one frame or, if that is huge, a series by `by` and `DOC`."""


Reduce = Callable[[Bucket], "pl.DataFrame | Iterator[pl.DataFrame]"]


class Corpus(Protocol):
    """Runs rounds. Pass it methods of the transform, or functions of an installed module."""

    @property
    def keys(self) -> PartitionedTable: ...

    def affected(self, by: str) -> PartitionedTable:
        """A filter's `keys`, less those of documents that an update cannot bear on. These keep their fate.

        `by` is a key column of integers or strings. Either each document has one key row, and only those
        with the same `by` bear on it. Or the last round is `settle`, each group is connected by shared
        values of `by`, and it would form just so from its own keys alone.
        """

    def group(self, table: PartitionedTable, by: str, reduce: Reduce) -> PartitionedTable:
        """Bring rows with equal `by` into one bucket, and reduce each bucket."""

    def visit(
        self, table: PartitionedTable, look: Callable[[pa.Table, pl.DataFrame], pl.DataFrame]
    ) -> PartitionedTable:
        """What `look` says, given batches of the documents that `table` names (once each) and its rows."""

    def settle(
        self,
        table: PartitionedTable,
        by: str,
        look: Callable[[pa.Table, pl.DataFrame], pl.DataFrame],
        reduce: Callable[[Bucket], pl.DataFrame],
    ) -> PartitionedTable:
        """A filter's last round, for groups of documents that are each decided by themselves.

        `look` gets batches of the documents that `table` names (once each) and its rows for them. What it
        returns is grouped by `by` and reduced.
        A group whose documents are those of the last run keeps its decisions, and is not read.
        """

    def collect(self, table: PartitionedTable) -> pl.DataFrame:
        """Bring a small table that has rows, such as a histogram, to the driver."""

    def fits_one_bucket(self, table: PartitionedTable) -> bool: ...


class CorpusTransform(Transform):
    role = "Corpus-wide step"

    def key_columns(self) -> Collection[str] | None:
        """If `keys` needs only some columns beside the identity, these. Those that exist are read."""
        return None

    @abstractmethod
    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        """Any number of key rows for a batch. Where rows belong to documents, put `docs` in `DOC`.

        Key rows need no order, and `docs` are renumbered later: do not compare or hash them here.
        """

    @abstractmethod
    def decide(self, corpus: Corpus) -> PartitionedTable: ...


class CorpusFilter(CorpusTransform):
    """Removes or marks documents in view of all others.

    `decide` returns at most one row for each document: `DOC`, and any of `reason` (a row that has one
    is removed), `detail`, `measure`, `value`, `KEPT` and the columns that `adds` declares.
    """

    removes = True

    def reference(self) -> str | None:
        """Documents to compare with: an earlier step's name, or a path.

        They join the rounds before all others, with the parent's columns (null where they lack one), and
        what is decided about them has no effect.
        """
        return None

    def decides(self) -> Mapping[str, pa.DataType]:
        """The further columns of its decisions. Only those of `adds` go into the table.

        In a list of structs, a field `KEPT` is stored as `kept_source`, `kept_position` and `kept_chunk`.
        """
        return self.adds()

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        """`decisions` has a row for each row of the batch, null where nothing was decided."""
        return Verdict(
            remove=decisions["reason"].is_valid(),
            reason=decisions["reason"],
            detail=decisions["detail"],
            measure=decisions["measure"],
            value=decisions["value"],
            kept_source=decisions["kept_source"],
            kept_position=decisions["kept_position"],
            kept_chunk=decisions["kept_chunk"],
            columns={name: decisions[name] for name in self.adds()},
        )


class CorpusSummary(CorpusTransform):
    """Makes one table about the corpus: the rows that `decide` returns, sorted."""

    file_stem: ClassVar[str]
    order: ClassVar[Mapping[str, str]]
    """The sort columns, each `ascending` or `descending`. Together they must be unique."""

    @abstractmethod
    def output_schema(self, schema: pa.Schema) -> pa.Schema: ...

    def headline(self, first_rows: pa.Table, rows: int) -> Mapping[str, Any]:
        """Statistics to show, given the top of the sorted table and its length."""
        return {}
