import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, Field

from transforms.base import Context, LocalPath
from transforms.columns import BATCH_BYTES, BATCH_ROWS, IDENTITY, POSITION
from transforms.errors import UsageError
from transforms.ingest._languages import language_of, linguist_table, read_table
from transforms.ingest._members import Limits, Member, Refusal, as_utf8
from transforms.ingest._reading import Encoding
from transforms.ingest._tar import tar_members
from transforms.ingest._zip import ZipReader
from transforms.models import file_digest
from transforms.source import Extent, InputFile, Inspection, Part, Skipped, Source

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar(\.(gz|zstd?|bz2|xz))?|tgz|tzst|tbz2|txz)\Z", re.IGNORECASE)
# A compressed tar archive does not say how much it holds. Source code packs about this well.
TYPICAL_RATIO = 5


class Code2Parquet(Source):
    """Reads repositories from zips and tar archives: a row for each text file.

    The columns are `title` (the member's path), `document` (the archive's name), `contents`,
    `document_id`, `ext`, `hash` (SHA-256 of the text), `size` (in characters), `date_acquired` (the
    member's date in the archive), `repo_name` and `programming_language`. Every other member goes to
    the ledger as `empty`, `binary`, `wrong_encoding`, `link`, `lfs_pointer`, `encrypted`,
    `too_large`, `corrupt` or `unsupported`. Nothing is extracted to disk.
    """

    encoding: Encoding = "utf-8"
    """The encoding of members that have no byte-order mark."""
    detect_programming_lang: bool = True
    """Whether to add `programming_language`, which is `unknown` where the file's name does not tell."""
    supported_langs_file: LocalPath | None = None
    """JSON such as `{"Python": [".py", "SConstruct"]}`, in place of the table from GitHub Linguist."""
    domain: str | None = None
    """A value for the column `domain`. Setting this or `snapshot` adds both columns."""
    snapshot: str | None = None
    """A value for the column `snapshot`."""
    max_member_size: ByteSize = Field(ByteSize(50_000_000), gt=0, le=1_000_000_000)
    """A larger member goes to the ledger unread."""
    max_members: int = Field(2_000_000, gt=0)
    """An archive with more entries is refused."""
    max_expansion: float = Field(500, ge=1)
    """An archive that unpacks to over 256 MB and to more than this many times its size is refused."""

    @cached_property
    def languages(self) -> Mapping[str, str]:
        return read_table(self.supported_langs_file) if self.supported_langs_file else linguist_table()

    @property
    def limits(self) -> Limits:
        return Limits(int(self.max_member_size), self.max_members, self.max_expansion)

    def state(self) -> Mapping[str, str]:
        if not self.supported_langs_file:
            return {}
        read_table(self.supported_langs_file)
        return {"supported_langs_file": file_digest(Path(self.supported_langs_file))}

    def accepts(self, path: str) -> bool:
        return bool(ARCHIVE_SUFFIX.search(path))

    def measure(self, file: InputFile) -> Extent:
        if not _is_zip(file):
            return Extent(file.size * (1 if file.path.lower().endswith(".tar") else TYPICAL_RATIO))
        with file.open() as stream:
            return ZipReader(stream, file.size, self.limits).extent()

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        if not _is_zip(file):
            return Inspection(self._schema)
        with file.open() as stream:
            members = len(ZipReader(stream, file.size, self.limits).positions(part))
        return Inspection(self._schema, records=members, span=members)

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        return self._schema

    @cached_property
    def _schema(self) -> pa.Schema:
        names = ["title", "document", self.text_column, "document_id", "ext", "hash", "size"]
        names += ["date_acquired", "repo_name"]
        if self.domain is not None or self.snapshot is not None:
            names += ["domain", "snapshot"]
        if self.detect_programming_lang:
            names.append("programming_language")
        if [*names, *IDENTITY.names].count(self.text_column) > 1:
            raise UsageError(f"text_column cannot be '{self.text_column}', which holds something else.")
        return pa.schema((name, pa.int64() if name == "size" else pa.string()) for name in names)

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        # Skips wait for the end of a table, or else every binary file would cut one short.
        documents: list[Member] = []
        skips: list[Skipped] = []
        size = 0
        with file.open() as stream:
            for member in self._members(file, stream, part):
                text = member.content
                if not isinstance(text, Refusal):
                    text = as_utf8(text, self.encoding)
                if isinstance(text, Refusal):
                    skips.append(Skipped(member.position, text.reason, text.detail, member.path, member.size))
                else:
                    documents.append(member._replace(content=text))
                    size += len(text)
                if size >= BATCH_BYTES or len(documents) + len(skips) >= BATCH_ROWS:
                    yield from self._flush(file, documents, skips)
                    documents, skips, size = [], [], 0
        yield from self._flush(file, documents, skips)

    def _members(self, file: InputFile, stream: BinaryIO, part: Part) -> Iterator[Member]:
        if _is_zip(file):
            return ZipReader(stream, file.size, self.limits).members(part)
        return tar_members(stream, file.size, self.limits)

    def _flush(
        self, file: InputFile, documents: list[Member], skips: list[Skipped]
    ) -> Iterator[pa.Table | Skipped]:
        if documents:
            yield self._table(file.path, documents)
        yield from skips

    def _table(self, source: str, members: list[Member]) -> pa.Table:
        archive = posixpath.basename(source)
        filenames = [member.path.rpartition("/")[2] for member in members]
        encoded: list[Any] = [member.content for member in members]
        texts = pa.array(encoded, pa.binary()).view(pa.string())
        constants = {
            "document": archive,
            "repo_name": ARCHIVE_SUFFIX.sub("", archive),
            "domain": self.domain,
            "snapshot": self.snapshot,
        }
        columns = {name: [value] * len(members) for name, value in constants.items()} | {
            "title": [member.path for member in members],
            "document_id": [_document_id(source, member) for member in members],
            "ext": [posixpath.splitext(name)[1] for name in filenames],
            "hash": [sha256(text).hexdigest() for text in encoded],
            "size": pc.utf8_length(texts).cast(pa.int64()),
            "date_acquired": [member.date for member in members],
            "programming_language": [language_of(name, self.languages) for name in filenames],
            self.text_column: texts,
            POSITION: [member.position for member in members],
        }
        return pa.table(columns, self._schema.append(IDENTITY.field(POSITION)))


def _is_zip(file: InputFile) -> bool:
    return file.path.lower().endswith(".zip")


def _document_id(source: str, member: Member) -> str:
    """It stays the same when the file is edited or others are added to the archive."""
    key = b"%b\0%b\0%d" % (source.encode(errors="surrogateescape"), member.stored_name, member.repeat)
    return str(UUID(bytes=sha256(key).digest()[:16]))
