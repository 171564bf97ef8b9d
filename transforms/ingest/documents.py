from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ByteSize, Field, field_validator

from transforms.base import Context
from transforms.columns import IDENTITY, POSITION
from transforms.errors import UsageError, did_you_mean
from transforms.ingest._documents import schemas
from transforms.ingest._documents.files import Suffixes
from transforms.ingest._documents.json_files import JsonReader
from transforms.ingest._documents.parquet_files import ParquetReader
from transforms.ingest._documents.reader import Reader
from transforms.ingest._documents.text_files import CsvReader, TextReader
from transforms.ingest._reading import Encoding
from transforms.source import Extent, InputFile, Inspection, Part, Skipped, Source

_READERS: dict[str, type[Reader]] = {
    ".parquet": ParquetReader,
    ".jsonl": JsonReader,
    ".ndjson": JsonReader,
    ".json": JsonReader,
    ".csv": CsvReader,
    ".tsv": CsvReader,
    ".txt": TextReader,
    ".md": TextReader,
    ".markdown": TextReader,
}
_NOT_DATA = {"_meta", "_removed", "_temporary", "__MACOSX", "metadata.json"}


class Documents(Source):
    """Reads Parquet, JSON Lines, JSON arrays, CSV, TSV, text and Markdown files.

    All but Parquet may be compressed (`.gz`, `.zst`, `.bz2`, `.xz`). Every column of every input is
    kept, in one schema. A record that cannot be read goes to the ledger, and the rest of its file is read.
    """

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
    quoting: bool = True
    """Whether double quotes enclose cells in CSV and TSV files. If not, they are ordinary characters."""
    max_record_bytes: ByteSize = Field(ByteSize(128 << 20), gt=0)
    """The size of the largest JSON record, CSV cell or text file that is read."""

    @field_validator("suffixes")
    @classmethod
    def _known_suffixes(cls, suffixes: list[str]) -> list[str]:
        dotted = [f".{suffix.lower().lstrip('.')}" for suffix in suffixes]
        for suffix in dotted:
            if Suffixes.of(suffix).format not in _READERS:
                raise ValueError(
                    f"'{suffix}' files cannot be read. {did_you_mean(suffix, _READERS, 'formats')}"
                )
        return dotted

    def accepts(self, path: str) -> bool:
        if any(name.startswith(".") or name in _NOT_DATA for name in path.split("/")):
            return False
        found = Suffixes.of(path)
        if found.format not in _READERS or (found.format == ".parquet" and found.compression):
            return False
        return not self.suffixes or found.format in self.suffixes or str(found) in self.suffixes

    def measure(self, file: InputFile) -> Extent:
        return self._reader(file).measure()

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        return self._reader(file).inspect(part)

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        if self.require_text and self.text_column not in self.required_columns:
            self._check_each_has_text(inputs)
        schema = schemas.merge(inputs, self.string_columns)
        needed = [self.text_column] if self.require_text else []
        needed = list(dict.fromkeys([*needed, *self.required_columns]))
        if not schema.names:
            schema = pa.schema((name, pa.string()) for name in needed or [self.text_column])
        for name in needed:
            if name not in schema.names:
                raise UsageError(
                    f"no input has a column '{name}'. Their columns are: {', '.join(schema.names)}."
                )
        if self.require_text:
            self._check_text_type(schema.field(self.text_column).type)
        if self.suffix_column:
            kept = [column for column in schema if column.name != self.suffix_column]
            schema = pa.schema([*kept, (self.suffix_column, pa.string())])
        return schema

    def read(
        self, file: InputFile, part: Part, schema: pa.Schema, context: Context
    ) -> Iterator[pa.Table | Skipped]:
        for item in self._reader(file).read(part, schema):
            if isinstance(item, Skipped):
                yield item
                continue
            if self.suffix_column:
                suffix = pa.repeat(str(Suffixes.of(file.path)), len(item))
                item = item.set_column(schema.get_field_index(self.suffix_column), self.suffix_column, suffix)
            yield from self._complete_rows(item)

    def _reader(self, file: InputFile) -> Reader:
        return _READERS[Suffixes.of(file.path).format](
            file=file,
            text_column=self.text_column,
            encoding=self.encoding,
            delimiter=self.delimiter,
            quoting=self.quoting,
            string_columns=frozenset([*self.string_columns, *IDENTITY.names]),
            max_record_bytes=int(self.max_record_bytes),
        )

    def _check_each_has_text(self, inputs: Mapping[str, Sequence[Inspection]]) -> None:
        """One input with the column, if only a README, must not hide that the others call it otherwise."""
        for source in sorted(inputs):
            names = schemas.column_names(inputs[source])
            if names and self.text_column not in names and any(part.records for part in inputs[source]):
                raise UsageError(
                    f"{source} has no column '{self.text_column}'. Its columns are: {', '.join(names)}. "
                    "Set `text_column` to the one that holds the text."
                    + (
                        " Nothing may stand above the header."
                        if inputs[source][0].notes.get("untyped")
                        else ""
                    )
                )

    def _check_text_type(self, found: pa.DataType) -> None:
        # Some steps take a list of strings for a text; those that do not say so themselves.
        if found not in (pa.string(), pa.list_(pa.string())):
            raise UsageError(f"the column '{self.text_column}' holds {found}, not text.")

    def _complete_rows(self, table: pa.Table) -> Iterator[pa.Table | Skipped]:
        lacking: dict[int, str] = {}
        for name in self.required_columns:
            if table[name].null_count:
                missing = pc.is_null(table[name])
                lacking |= dict.fromkeys(table[POSITION].filter(missing).to_pylist(), name)
                table = table.filter(pc.invert(missing))
        for position, name in sorted(lacking.items()):
            yield Skipped(position, "missing_value", f"'{name}' is null or missing")
        if len(table):
            yield table
