"""The kinds of transform that write files in another tool's format."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import pyarrow as pa

from transforms.base import Context, Transform
from transforms.frames import pl


class Files(Protocol):
    """The files of an export. They appear in its folder only when all of them are complete."""

    @property
    def location(self) -> str:
        """The full path or URL of that folder."""

    def create(self, name: str) -> Path:
        """A local path at which to write the file that will be called `name` (which may hold `/`)."""


@dataclass(frozen=True)
class StepCounts:
    name: str
    rows_in: int
    rows_out: int
    removed: Mapping[str, int]
    """By reason, the commonest first."""


class Asset(Protocol):
    """The finished documents of one step."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> Asset | None: ...

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def inputs(self) -> Collection[str]:
        """The names of those that lead to it. That of a recipe's unnamed input is empty."""

    def steps(self) -> Sequence[StepCounts]:
        """All that lead to it, on every branch, and itself."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Its rows in corpus order. The identity columns are always among `columns`."""

    def removed(self) -> Iterator[pa.Table]:
        """Its ledger rows in corpus order."""


class Export(Transform):
    """Writes files for each shard under `export/<step>/`."""

    @abstractmethod
    def write(self, shard: str, batches: Iterator[pa.Table], files: Files, context: Context) -> None:
        """Write this shard's files, with names that start with `shard`.

        A token export counts `tokens_in` and `tokens_out` on the context: the balance check compares them.
        """

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        """Small text files (name -> text) that list all shards' files, given their full paths or URLs."""
        return {}


class BundledExport(Export):
    """Writes files for bundles of shards, where one shard may be too little for their reader.

    `write` gets a bundle's name, and its shards' batches one after another.
    """

    suffixes: ClassVar[Sequence[str]]
    """A bundle's files are its name followed by each of these."""

    @abstractmethod
    def outline(self, batches: Iterator[pa.Table], context: Context) -> bytes:
        """What `bundles` must know of one shard. The step's statistics are counted here."""

    @abstractmethod
    def bundles(self, outlines: Mapping[str, bytes]) -> Mapping[str, Sequence[str]]:
        """Each bundle's name, and its shards in order.

        Files that exist are not written again, so a name must change whenever the content does.
        """


class CorpusExport(Transform):
    """Writes files that span all shards, in corpus order, under `export/<step>/`."""

    @abstractmethod
    def write(self, asset: Asset, files: Files, context: Context) -> None: ...


@dataclass(frozen=True)
class Volume:
    """Files that one worker writes, from consecutive buckets."""

    name: str
    buckets: int


class ReorderedExport(Transform):
    """Writes the documents of all shards in an order of its own, under `export/<step>/`."""

    DIGEST: ClassVar = "digest"
    """What `deal` counts under this name must change whenever a file's content does."""

    @abstractmethod
    def survey_columns(self, schema: pa.Schema) -> Collection[str]: ...

    @abstractmethod
    def survey(self, batch: pa.Table, context: Context) -> None:
        """Count what `volumes` must know."""

    @abstractmethod
    def volumes(self, surveyed: Mapping[str, int]) -> Sequence[Volume]:
        """Their buckets are numbered from 0, in this order. Each must fit a worker's memory."""

    @abstractmethod
    def deal(self, batch: pa.Table, volumes: Sequence[Volume], context: Context) -> pl.DataFrame:
        """What `write` needs of the rows, with each one's `BUCKET`."""

    @abstractmethod
    def names(self, volume: Volume, digest: str) -> Sequence[str]:
        """Of a volume's files, given a digest of the whole export."""

    @abstractmethod
    def write(
        self,
        names: Sequence[str],
        buckets: Iterator[pl.DataFrame],
        schema: pa.Schema,
        files: Files,
        context: Context,
    ) -> pa.Table:
        """Returns the identity and `length` of the documents in the first file, in order, for `dpk why`."""

    def listings(self, files: Sequence[str]) -> Mapping[str, str]:
        """Small text files (name -> text) that list the others, given their full paths or URLs."""
        return {}
