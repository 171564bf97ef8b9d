import pyarrow as pa

from transforms.ingest._file_rows import FileRows, Row, is_hidden, is_zip
from transforms.ingest._members import Member, Refusal, member_id
from transforms.lacking import lacking_options
from transforms.source import InputFile


class Folder2Parquet(FileRows):
    """Reads files of any kind as bytes: a row for each file, and for each member of a zip.

    Hidden files, such as `.env` and what lies under `.git`, are not read. To read only some kinds of file,
    give a glob as the input.
    """

    _lacking = lacking_options(fewer_parquets="Small files share a Parquet file of up to `--shard-size`.")

    content_column: str = "binary_contents"
    """The column for the bytes."""
    file_name: str = "file_name"
    """The column for the path. A member's is the zip's path, a slash and its own."""
    document_uuid: str = "document_uuid"
    """The column for an id, which follows from the path."""

    def accepts(self, path: str) -> bool:
        return not is_hidden(path)

    def columns(self) -> list[tuple[str, pa.DataType]]:
        return [
            (self.file_name, pa.string()),
            (self.document_uuid, pa.string()),
            (self.content_column, pa.binary()),
        ]

    def row(self, file: InputFile, member: Member, content: bytes) -> Row | Refusal:
        if is_hidden(member.path):
            return Refusal("hidden", "its name, or a folder's, starts with a dot")
        return {
            self.file_name: f"{file.path}/{member.path}" if is_zip(file.path) else file.path,
            self.document_uuid: member_id(file.path, member),
            self.content_column: content,
        }
