"""The kinds of transform that write files in another tool's format."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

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


class CorpusExport(Transform):
    """Writes files that span all shards, in corpus order, under `export/<step>/`."""

    @abstractmethod
    def write(self, asset: Asset, files: Files, context: Context) -> None: ...

    def destination(self) -> str | None:
        """Another folder or URL to write to."""
        return None
