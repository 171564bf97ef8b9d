"""The options of `documents`, which its readers use too."""

from typing import Literal

from pydantic import ByteSize, Field, field_validator

from transforms.shared.reading import Encoding
from transforms.source import Source

Quoting = bool | Literal["backslash", "escaped"]
JsonLayout = Literal["records", "columns", "index"]


class Options(Source):
    require_text: bool = True
    """Refuse inputs that lack the text column. Turn it off where no step needs text."""
    required_columns: list[str] = Field(default_factory=list)
    """A row with null in one of these columns goes to the ledger."""
    string_columns: list[str] = Field(default_factory=list)
    """Columns to store as strings whatever they hold: any other value becomes its JSON text."""
    suffixes: list[str] = Field(default_factory=list)
    """Read only files with these suffixes, such as `.jsonl`. Empty means every known format."""
    suffix_column: str | None = None
    """Add a column of this name with each file's suffix, such as `.jsonl.gz`."""
    encoding: Encoding | None = None
    """The encoding of text files that have no byte-order mark, if it is not UTF-8."""
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    """What parts the cells of CSV and TSV files. By default, the header shows it."""
    quoting: Quoting | None = None
    """How CSV and TSV cells hold quotes: `true` (doubled), `backslash` (as Spark writes them), `escaped`
    (after a backslash in any cell) or `false` (as ordinary characters). By default, a file's rows show it."""
    header_line: int | None = Field(None, ge=0)
    """The line of CSV and TSV files that names the columns, or 0 if none does. By default, the first below
    any title."""
    json_layout: JsonLayout | None = None
    """What a JSON file that is one object holds: a single record (`records`), a table's `columns`, or
    records under their ids (`index`). By default, its keys show it."""
    records_field: str | None = None
    """The field that holds the list of records, in a JSON file that is one object."""
    max_record_bytes: ByteSize = Field(ByteSize(128 << 20), gt=0)
    """The size of the largest record, row or text file that is read."""

    @field_validator("delimiter")
    @classmethod
    def _can_part_cells(cls, delimiter: str | None) -> str | None:
        if delimiter in ('"', "\\", "\r", "\n"):
            raise ValueError(f"{delimiter!r} cannot part cells")
        return delimiter
