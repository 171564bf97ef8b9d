"""The kind of transform that turns input files into documents."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import pyarrow as pa

from transforms.base import Context, Transform


@dataclass(frozen=True)
class InputFile:
    path: str
    """POSIX path, relative to the input folder."""
    size: int
    open: Callable[[], BinaryIO]
    """Opens it for reading. The stream can seek, on S3 too."""


@dataclass(frozen=True)
class InputFolder(InputFile):
    """A folder that `choose` made one input. It changes when any of its files does, and cannot be opened."""

    location: str
    """Its whole path or URL."""
    files: Mapping[str, InputFile]
    """All files below it, by their path from there. `size` is their sum."""
    links: Collection[str]
    """Its symbolic links, which are not followed."""


@dataclass(frozen=True)
class Extent:
    """How much an input holds, which decides its place among the shards."""

    bytes: int
    """Uncompressed size. An estimate will do."""
    max_parts: int = 1
    """Into how many parts its format allows it to be split."""


@dataclass(frozen=True)
class Part:
    """One of the consecutive stretches into which an input is split. The source chooses the cuts."""

    index: int = 0
    count: int = 1
    first_position: int = 0
    """The sum of the earlier parts' spans. Not yet known to `inspect`."""
    notes: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Those of its inspection."""


@dataclass(frozen=True)
class Inspection:
    """What a part holds. The catalog remembers it until the file or the source's options change."""

    schema: pa.Schema
    records: int | None = None
    """Its members or records, where known without reading all of them. The row balance checks it."""
    span: int = 0
    """How many positions it covers. Needed only where a further part follows."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Small JSON values for the source's own use."""
    sha256: str | None = None
    """For the first part of a folder of which only some files matter: a digest of all that is read."""
    parts: Sequence["Inspection"] = ()
    """Where only reading from the start finds the cuts, the first part gives every part's inspection here."""


@dataclass(frozen=True)
class Skipped:
    """A member or record that gives a ledger row instead of a document."""

    position: int
    reason: str
    detail: str | None = None
    title: str | None = None
    bytes: int | None = None
    fails_run: bool = False
    """Whether every run names the input as damaged, with the last such `detail`. Its other rows stay."""


@dataclass(frozen=True)
class Choice:
    """What a source makes of the files in the input folder. All others are passed over as no data."""

    inputs: Sequence[str]
    unread: Mapping[str, str] = field(default_factory=dict)
    """Files that seem to hold data but cannot be read, each with the cause. They fail the run."""
    folders: Sequence[str] = ()
    """Folders that are one input each, an `InputFolder`. `""` is the input folder itself."""


class Source(Transform):
    """The first step of a recipe.

    `measure`, `inspect` and `read` raise MalformedInput for a file that is damaged as a whole, and
    let the OSError of a failing disk or network pass, since only the first is remembered.
    """

    role = "Source"
    removes = True

    def needs(self) -> list[str]:
        return []

    @abstractmethod
    def accepts(self, path: str) -> bool:
        """Whether a file of this name is an input. The summary names the others."""

    def choose(self, paths: Sequence[str]) -> Choice:
        """For a source that tells a file's role from its neighbours. `paths` are sorted."""
        return Choice([path for path in paths if self.accepts(path)])

    @abstractmethod
    def measure(self, file: InputFile) -> Extent:
        """Must be quick, since a sensor tick calls it: read a header or an index at most."""

    @abstractmethod
    def inspect(self, file: InputFile, part: Part) -> Inspection: ...

    @abstractmethod
    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        """The one schema of all rows, less the identity columns, given each readable input's parts.

        There may be no readable input. Raises UsageError for a conflict or a missing text column.
        """

    @abstractmethod
    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        """Documents, in tables of at most about `BATCH_BYTES`, and skips. Each kind is in order of position.

        Tables hold the columns of `schema` (from `merge_schemas`) and `dpk_position`, which counts
        from the start of the file.
        """
