from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import field_validator

from transforms.base import Context
from transforms.columns import POSITION
from transforms.errors import UsageError, did_you_mean
from transforms.ingest._documents import choosing, partitions, schemas, text_columns
from transforms.ingest._documents.csv_files import CsvReader
from transforms.ingest._documents.files import Suffixes
from transforms.ingest._documents.json_files import JsonReader
from transforms.ingest._documents.options import Options
from transforms.ingest._documents.parquet_files import ParquetReader
from transforms.ingest._documents.reader import Reader
from transforms.ingest._documents.table_files import ArrowReader
from transforms.ingest._documents.text_files import TextReader
from transforms.source import Choice, Extent, InputFile, Inspection, Part, Skipped

_READERS: dict[str, type[Reader]] = {
    **dict.fromkeys(choosing.PARQUET, ParquetReader),
    **dict.fromkeys(choosing.ARROW, ArrowReader),
    **dict.fromkeys(choosing.JSON, JsonReader),
    **dict.fromkeys(choosing.CSV, CsvReader),
    **dict.fromkeys(choosing.PAGES, TextReader),
}


class Documents(Options):
    """Reads Parquet, Arrow, JSON Lines, JSON, CSV, TSV, text and Markdown files.

    Each may be compressed (`.gz`, `.zst`, `.bz2`, `.xz`, `.zip`). Every column of every input is kept, in
    one schema. A record that cannot be read goes to the ledger, and the rest of its file is read.
    """

    version = 2

    @field_validator("suffixes")
    @classmethod
    def _known_suffixes(cls, suffixes: list[str]) -> list[str]:
        dotted = [f".{suffix.lower().lstrip('.')}" for suffix in suffixes]
        for suffix in dotted:
            if Suffixes.of(suffix).format not in _READERS:
                raise ValueError(
                    f"'{suffix}' files cannot be read. {did_you_mean(suffix, sorted(_READERS), 'formats')}"
                )
        return dotted

    def accepts(self, path: str) -> bool:
        return choosing.is_wanted(path, self.suffixes)

    def choose(self, paths: Sequence[str]) -> Choice:
        return choosing.choose(paths, self.suffixes)

    def measure(self, file: InputFile) -> Extent:
        return _reader_for(file)(file, self).measure()

    def inspect(self, file: InputFile, part: Part) -> Inspection:
        return _reader_for(file)(file, self).inspect(part)

    def merge_schemas(self, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        schema = schemas.merge(inputs, self.string_columns)
        if self.require_text:
            schema = self._with_text(schema, inputs)
        needed = [self.text_column] if self.require_text else []
        needed = list(dict.fromkeys([*needed, *self.required_columns]))
        if not schema.names:
            schema = pa.schema((name, pa.string()) for name in needed or [self.text_column])
        schema = partitions.with_columns(schema, sorted(inputs), self.string_columns)
        for name in needed:
            if name not in schema.names:
                raise UsageError(
                    f"no input has a column '{name}'. Their columns are: {', '.join(schema.names)}."
                )
        if self.text_column in schema.names and schema.field(self.text_column).type == pa.binary():
            schema = schema.set(
                schema.get_field_index(self.text_column), pa.field(self.text_column, pa.string())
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
        stand_ins = text_columns.folded_names(schema, self.text_column)
        in_file = pa.schema([*schema, *((name, pa.string()) for name in stand_ins)])
        for item in _reader_for(file)(file, self, context.note).read(part, in_file):
            if isinstance(item, Skipped):
                yield item
                continue
            item = partitions.filled(text_columns.fold(item, stand_ins, self.text_column, context), file.path)
            if self.suffix_column:
                suffix = pa.repeat(str(Suffixes.of(file.path)), len(item))
                item = item.set_column(schema.get_field_index(self.suffix_column), self.suffix_column, suffix)
            yield from self._complete_rows(item)

    def _with_text(self, schema: pa.Schema, inputs: Mapping[str, Sequence[Inspection]]) -> pa.Schema:
        """One input with the column, if only a text file, must not hide that the others call it otherwise."""
        columns = {source: schemas.column_names(inputs[source]) for source in sorted(inputs)}
        taken = text_columns.stand_ins(columns, schema, self.text_column)
        for source, names in columns.items() if self.text_column not in self.required_columns else ():
            lacks_text = names and self.text_column not in names and source not in taken
            if lacks_text and any(part.records for part in inputs[source]):
                raise UsageError(
                    f"{source} has no column '{self.text_column}'. Its columns are: {', '.join(names)}. "
                    f"Set `text_column` to the one that holds the text.{_other_causes(inputs[source][0])}"
                )
        if not taken:
            return schema
        if self.text_column in schema.names and schema.field(self.text_column).type != pa.binary():
            self._check_text_type(schema.field(self.text_column).type)
        return text_columns.folded(schema, sorted(set(taken.values())), self.text_column)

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


def _reader_for(file: InputFile) -> type[Reader]:
    return _READERS[Suffixes.of(file.path).format]


def _other_causes(part: Inspection) -> str:
    if part.notes.get("untyped"):
        return (
            " If those are not the names, set `header_line` to the header's line, or to 0 if there is none."
        )
    if part.notes.get("unit") and part.records == 1:
        return " If one of them holds a list of records, set `records_field` to it."
    return ""
