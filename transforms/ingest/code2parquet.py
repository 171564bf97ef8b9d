import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, Field

from transforms.base import Context, LocalPath
from transforms.columns import BATCH_BYTES, BATCH_ROWS, IDENTITY, POSITION
from transforms.errors import MalformedInput, UsageError
from transforms.ingest._archive_names import ARCHIVE_SUFFIX, is_archive
from transforms.ingest._folders import FolderFiles, folder_members, is_listed
from transforms.ingest._members import Limits, Member, Refusal, as_utf8, is_backup, member_id
from transforms.ingest._notebooks import as_script
from transforms.ingest._repositories import LICENCE, choose_repositories
from transforms.ingest._tar import tar_members
from transforms.ingest._zip import ZipReader
from transforms.models import file_digest
from transforms.shared.languages import language_field, language_of, linguist_table, read_table
from transforms.shared.reading import Encoding, is_lfs_pointer
from transforms.source import Choice, Extent, InputFile, InputFolder, Inspection, Part, Skipped, Source

# A compressed tar archive does not say how much it holds. Source code packs about this well.
TYPICAL_RATIO = 5


class _Document(NamedTuple):
    member: Member
    text: bytes
    filename: str
    """The name that tells its language."""


class Code2Parquet(Source):
    """Reads repositories: a row for each text file.

    A repository is a zip, a tar archive, a wheel, a plain folder, a git checkout (its tracked files)
    or a bare git repository (its HEAD). The columns are `title` (the member's path), `repo_path` (the
    same less the top folder), `document` (the input's name), `contents`, `document_id`, `ext`, `hash`
    (SHA-256 of the text), `size` (in characters), `date_acquired` (the member's date in an archive, or
    a bare repository's last commit's), `repo_name` (the input's path less its suffix) and
    `programming_language`. Every other member goes to the ledger as `empty`, `binary`,
    `wrong_encoding`, `link`, `submodule`, `missing`, `lfs_pointer`, `replaced`, `backup`, `encrypted`,
    `too_large`, `corrupt` or `unsupported`. Nothing is extracted to disk. Source files outside any
    repository, and archives of other formats, fail the run.
    """

    version = 3

    encoding: Encoding = "utf-8"
    """The encoding of members that have no byte-order mark."""
    detect_programming_lang: bool = True
    """Whether to add `programming_language`, which is `unknown` where name and shebang do not tell."""
    supported_langs_file: LocalPath | None = None
    """JSON such as `{"Python": [".py", "SConstruct"]}`, in place of the table from GitHub Linguist."""
    domain: str | None = None
    """A value for the column `domain`. Setting this or `snapshot` adds both columns."""
    snapshot: str | None = None
    """A value for the column `snapshot`."""
    keep_backups: bool = False
    """Whether to read editors' backups, such as `a.py~` and what lies under `.ipynb_checkpoints`."""
    notebooks_as_scripts: bool = True
    """Whether a Jupyter notebook becomes a script in its kernel's language: no outputs, and its other
    cells as comments."""
    repo_depth: int | None = Field(None, ge=0)
    """How deep the folders lie that are repositories: 0 for the input itself, 1 for `NAME/`, 2 for
    `OWNER/NAME/`. By default, what each folder holds decides."""
    max_member_size: ByteSize = Field(ByteSize(50_000_000), gt=0, le=1_000_000_000)
    """A larger member goes to the ledger unread."""
    max_members: int = Field(2_000_000, gt=0)
    """A repository with more entries is refused."""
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
        return is_archive(path)

    def choose(self, paths: Sequence[str]) -> Choice:
        return choose_repositories(paths, self.repo_depth)

    def measure(self, file: InputFile) -> Extent:
        if isinstance(file, InputFolder):
            return FolderFiles(file, self.limits).extent() if is_listed(file) else Extent(file.size)
        if not _is_zip(file):
            return Extent(file.size * (1 if file.path.lower().endswith(".tar") else TYPICAL_RATIO))
        with file.open() as stream:
            return ZipReader(stream, file.size, self.limits).extent()

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        if isinstance(file, InputFolder):
            return self._inspect_folder(file, part)
        if _is_pointer(file):
            raise MalformedInput("it is a Git LFS pointer, not the archive itself. Run `git lfs pull`")
        if not _is_zip(file):
            return Inspection(self._schema)
        with file.open() as stream:
            reader = ZipReader(stream, file.size, self.limits)
            reader.check_readable()
            members = len(reader.positions(part))
        return Inspection(self._schema, records=members, span=members)

    def _inspect_folder(self, folder: InputFolder, part: Part) -> Inspection:
        if not is_listed(folder):
            return Inspection(self._schema)
        files = FolderFiles(folder, self.limits)
        members = len(files.positions(part))
        return Inspection(self._schema, members, members, sha256=None if part.index else files.digest())

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        return self._schema

    @cached_property
    def _schema(self) -> pa.Schema:
        names = ["title", "document", self.text_column, "document_id", "ext", "hash", "size"]
        names += ["date_acquired", "repo_name", "repo_path"]
        if self.domain is not None or self.snapshot is not None:
            names += ["domain", "snapshot"]
        fields = [pa.field(name, pa.int64() if name == "size" else pa.string()) for name in names]
        if self.detect_programming_lang:
            fields.append(language_field(self.languages if self.supported_langs_file else None))
        if [field.name for field in (*fields, *IDENTITY)].count(self.text_column) > 1:
            raise UsageError(f"text_column cannot be '{self.text_column}', which holds something else.")
        return pa.schema(fields)

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        # Skips wait for the end of a table, or else every binary file would cut one short.
        documents: list[_Document] = []
        skips: list[Skipped] = []
        size = 0
        for member in self._members(file, part, context):
            text, filename = self._text(member)
            if isinstance(text, Refusal):
                skips.append(Skipped(member.position, text.reason, text.detail, member.path, member.size))
            else:
                documents.append(_Document(member, text, filename))
                size += len(text)
            if size >= BATCH_BYTES or len(documents) + len(skips) >= BATCH_ROWS:
                yield from self._flush(file, documents, skips)
                documents, skips, size = [], [], 0
        yield from self._flush(file, documents, skips)

    def _members(self, file: InputFile, part: Part, context: Context) -> Iterator[Member]:
        if isinstance(file, InputFolder):
            yield from folder_members(file, part, self.limits, context)
        elif _is_zip(file):
            with file.open() as stream:
                yield from ZipReader(stream, file.size, self.limits).members(part)
        else:
            yield from tar_members(file, self.limits, context)

    def _text(self, member: Member) -> tuple[bytes | Refusal, str]:
        filename = member.path.rpartition("/")[2]
        if isinstance(member.content, Refusal):
            return member.content, filename
        if not self.keep_backups and is_backup(member.path):
            return Refusal("backup", "an editor's or a tool's copy of a file (keep_backups)"), filename
        if not self.notebooks_as_scripts or not filename.lower().endswith(".ipynb"):
            text = as_utf8(member.content, self.encoding)
            # One `©` in Latin-1 must not make a repository pass for unlicensed.
            if isinstance(text, Refusal) and text.reason == "wrong_encoding" and LICENCE.fullmatch(filename):
                text = as_utf8(member.content, "latin-1")
            return text, filename
        if isinstance(notebook := as_utf8(member.content, "utf-8"), Refusal):
            return notebook, filename
        try:
            script, extension = as_script(notebook)
        except ValueError as error:
            return Refusal("corrupt", f"it is no notebook: {error}"), filename
        return as_utf8(script, "utf-8"), f"notebook{extension}"

    def _flush(
        self, file: InputFile, documents: list[_Document], skips: list[Skipped]
    ) -> Iterator[pa.Table | Skipped]:
        if documents:
            yield self._table(file, documents)
        yield from skips

    def _table(self, file: InputFile, documents: list[_Document]) -> pa.Table:
        members, encoded, filenames = zip(*documents, strict=True)
        source, is_wheel = file.path, file.path.lower().endswith(".whl")
        texts = pa.array(encoded, pa.binary()).view(pa.string())
        constants = {
            "document": posixpath.basename(source),
            "repo_name": _repo_name(file),
            "domain": self.domain,
            "snapshot": self.snapshot,
        }
        columns = {name: [value] * len(members) for name, value in constants.items()} | {
            "title": [member.path for member in members],
            "repo_path": [member.path if is_wheel else member.repo_path for member in members],
            "document_id": [member_id(source, member) for member in members],
            "ext": [posixpath.splitext(member.path)[1] for member in members],
            "hash": [sha256(text).hexdigest() for text in encoded],
            "size": pc.utf8_length(texts).cast(pa.int64()),
            "date_acquired": [member.date for member in members],
            "programming_language": [
                language_of(name, self.languages, text) for name, text in zip(filenames, encoded, strict=True)
            ],
            self.text_column: texts,
            POSITION: [member.position for member in members],
        }
        return pa.table(columns, self._schema.append(IDENTITY.field(POSITION)))


def _is_zip(file: InputFile) -> bool:
    return file.path.lower().endswith((".zip", ".whl"))


def _repo_name(file: InputFile) -> str:
    if isinstance(file, InputFolder):
        return file.path.removesuffix(".git") or file.path
    return ARCHIVE_SUFFIX.sub("", file.path)


def _is_pointer(file: InputFile) -> bool:
    if file.size >= 1024:
        return False
    with file.open() as stream:
        return is_lfs_pointer(stream.read())
