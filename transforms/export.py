"""The kinds of transform that write files in another tool's format."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

import pyarrow as pa

from transforms.base import Context, Transform


class Files(Protocol):
    """The files of an export. They appear in its folder only when all of them are complete."""

    @property
    def location(self) -> str:
        """The full path or URL of that folder."""

    def create(self, name: str) -> Path:
        """A local path at which to write the file that will be called `name` (which may hold `/`)."""


class Asset(Protocol):
    """The finished documents of one step."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> "Asset | None": ...

    @property
    def schema(self) -> pa.Schema: ...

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
