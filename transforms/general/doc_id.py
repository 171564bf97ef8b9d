from collections.abc import Mapping
from hashlib import sha256
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from transforms.base import Annotator, Context
from transforms.columns import CHUNK, LINEAGE, MOST_CHUNKS, POSITION, SOURCE, Values

POSITION_BITS, CHUNKED_POSITION_BITS = 32, 26


class DocId(Annotator):
    """Adds a hash of the text, a unique integer, or both.

    The integer is `start_id` + the input's number x 2^32 + the document's position in that input. It
    never changes for an unchanged input, whatever else comes or goes, and so has gaps. Below a splitter it
    is `start_id` + the input's number x 2^42 + the position x 2^16 + `dpk_chunk`.
    """

    aliases: ClassVar = {"doc_column": "text_column"}

    hash_column: str | None = None
    """The column for the text's SHA-256. One that exists already is renamed `<name>.original`."""
    int_column: str | None = None
    """The column for the integer."""
    start_id: int = Field(0, ge=0, lt=1 << 62)
    """Added to every integer."""

    @model_validator(mode="after")
    def _names_columns(self) -> Self:
        if not self.hash_column and not self.int_column:
            raise ValueError("set hash_column, int_column or both")
        if self.hash_column == self.int_column:
            raise ValueError("hash_column and int_column must differ")
        if taken := {self.hash_column, self.int_column} & {self.text_column, *LINEAGE}:
            raise ValueError(f"the column '{taken.pop()}' cannot be replaced")
        return self

    def needs(self) -> list[str]:
        return [self.text_column] if self.hash_column else []

    def adds(self) -> Mapping[str, pa.DataType]:
        columns = {self.hash_column: pa.string(), self.int_column: pa.int64()}
        return {name: data_type for name, data_type in columns.items() if name}

    @property
    def _original(self) -> str:
        return f"{self.hash_column}.original"

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        if self.hash_column in schema.names:
            schema = pa.schema(
                column.with_name(self._original) if column.name == self.hash_column else column
                for column in schema
                if column.name != self._original
            )
        return super().output_schema(schema)

    def annotate(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        columns: dict[str, Values] = {}
        if self.hash_column:
            texts = batch[self.text_column].cast(pa.large_binary()).to_numpy(zero_copy_only=False)
            columns[self.hash_column] = [None if text is None else sha256(text).hexdigest() for text in texts]
            if self.hash_column in batch.schema.names:
                columns[self._original] = batch[self.hash_column]
        if self.int_column:
            columns[self.int_column] = self._integers(batch, context)
        return columns

    def _integers(self, batch: pa.Table, context: Context) -> Values:
        is_chunked = CHUNK in batch.schema.names
        positions, bits = batch[POSITION].to_numpy(), CHUNKED_POSITION_BITS if is_chunked else POSITION_BITS
        if positions.max() >> bits:
            raise ValueError(f"an input has more than 2^{bits} records. Split it")
        sources = pc.unique(batch[SOURCE])
        numbers = np.array([context.input_number(source) for source in sources.to_pylist()], np.int64)
        ids = (numbers[pc.index_in(batch[SOURCE], sources).to_numpy()] << bits) + positions
        if is_chunked and numbers.max() >> 20:
            raise ValueError("chunks of more than 2^20 inputs cannot be numbered. Number the documents")
        return self.start_id + (ids * MOST_CHUNKS + batch[CHUNK].to_numpy() if is_chunked else ids)
