"""The base of the sources that make a row of each file, and of each member of a zip."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
from pydantic import ByteSize, Field

from transforms.base import Context
from transforms.columns import BATCH_BYTES, BATCH_ROWS, IDENTITY, POSITION
from transforms.errors import UsageError
from transforms.ingest._members import Limits, Member, Refusal
from transforms.ingest._zip import ZipReader
from transforms.shared.reading import is_lfs_pointer
from transforms.source import Extent, InputFile, Inspection, Part, Skipped, Source

Row: TypeAlias = dict[str, Any]


class FileRows(Source):
    max_member_size: ByteSize = Field(ByteSize(50_000_000), gt=0, le=1_000_000_000)
    """A larger file, or member of a zip, goes to the ledger unread."""
    max_members: int = Field(2_000_000, gt=0)
    """A zip with more entries is refused."""
    max_expansion: float = Field(500, ge=1)
    """A zip that unpacks to over 256 MB and to more than this many times its size is refused."""

    @abstractmethod
    def columns(self) -> list[tuple[str, pa.DataType]]: ...

    @abstractmethod
    def row(self, file: InputFile, member: Member, content: bytes) -> Row | Refusal:
        """A file that is no zip is its own only member."""

    def measure(self, file: InputFile) -> Extent:
        if not is_zip(file.path):
            return Extent(file.size)
        with file.open() as stream:
            return ZipReader(stream, file.size, self._limits).extent()

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        members = 1
        if is_zip(file.path):
            with file.open() as stream:
                reader = ZipReader(stream, file.size, self._limits)
                reader.check_readable()
                members = len(reader.positions(part))
        return Inspection(self._schema, records=members, span=members)

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        return self._schema

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        return in_batches((self._item(file, member) for member in self._members(file, part)), schema)

    def _item(self, file: InputFile, member: Member) -> Row | Skipped:
        content = member.content
        if isinstance(content, bytes) and is_lfs_pointer(content):
            content = Refusal("lfs_pointer", "the file itself is in Git LFS")
        row = content if isinstance(content, Refusal) else self.row(file, member, content)
        if isinstance(row, Refusal):
            return Skipped(member.position, row.reason, row.detail, member.path, member.size)
        return row | {POSITION: member.position}

    def _members(self, file: InputFile, part: Part) -> Iterator[Member]:
        with file.open() as stream:
            if is_zip(file.path):
                yield from ZipReader(stream, file.size, self._limits).members(part)
            else:
                content = self._limits.too_large(file.size) or stream.read()
                yield Member(0, file.path, b"", file.size, None, content)

    @property
    def _limits(self) -> Limits:
        return Limits(int(self.max_member_size), self.max_members, self.max_expansion)

    @property
    def _schema(self) -> pa.Schema:
        schema = pa.schema(self.columns())
        names = [*schema.names, *IDENTITY.names]
        for name in (name for name in names if names.count(name) > 1):
            raise UsageError(f"two columns cannot both be called '{name}'.")
        return schema


def is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def is_hidden(path: str) -> bool:
    return any((name[:1] == "." and name.strip(".")) or name == "__MACOSX" for name in path.split("/"))


def in_batches(items: Iterable[Row | Skipped], schema: pa.Schema) -> Iterator[pa.Table | Skipped]:
    """Each row has its `POSITION`, and what is large in it as bytes."""
    schema = schema.append(IDENTITY.field(POSITION))
    rows: list[Row] = []
    size = 0
    for item in items:
        if isinstance(item, Skipped):
            yield item
            continue
        rows.append(item)
        size += sum(len(value) for value in item.values() if isinstance(value, bytes))
        if size >= BATCH_BYTES or len(rows) >= BATCH_ROWS:
            yield pa.Table.from_pylist(rows, schema)
            rows, size = [], 0
    if rows:
        yield pa.Table.from_pylist(rows, schema)
