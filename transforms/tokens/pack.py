from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context, Regrouper
from transforms.columns import identity_of
from transforms.errors import UsageError
from transforms.splits import refuse_splits
from transforms.tokens._stream import TOKENS, Stretch, TokenStream

# The label that PyTorch's cross-entropy leaves out.
_IGNORED = -100
_PLACE = pa.schema([("start", pa.int32()), ("length", pa.int32()), ("document_offset", pa.int64())])


class Pack(TokenStream, Regrouper):
    """Packs tokens into sequences of one length, and records which documents each holds.

    A shard's documents, each followed by the end-of-document token, are joined and cut every
    `sequence_length` tokens, so a document may go on in the next sequence. Only a shard's last sequence
    is padded, on the right.

    Columns: `input_ids`; `attention_mask` and `labels`, which are 0 and -100 on padding, as trainers expect;
    `token_count`, the length without padding; and `documents`, with an entry for each piece of a document:
    `dpk_source`, `dpk_position`, `start` and `length` (its place in `input_ids`) and `document_offset` (how
    many of the document's tokens came before it).
    """

    version: ClassVar = 3

    sequence_length: int = Field(2048, ge=1, le=1 << 24)
    """Tokens in each sequence."""
    pad_id: int | None = Field(None, ge=0)
    """The id that fills a shard's last sequence. By default, the end-of-document token."""

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        refuse_splits(schema, "`shuffle: {format: parquet}` packs each split by itself.")
        return self.sequence_schema(schema)

    def sequence_schema(self, schema: pa.Schema) -> pa.Schema:
        vocab_size, eod_id = self._vocabulary(schema)
        if self.pad_id is not None and self.pad_id >= vocab_size:
            raise UsageError(f"pad_id is {self.pad_id}, but the vocabulary ends at {vocab_size - 1}.")
        metadata = schema.field(TOKENS).metadata | {b"eod_id": str(eod_id)}
        return pa.schema(
            [
                pa.field("input_ids", pa.list_(pa.int32()), metadata=metadata),
                ("attention_mask", pa.list_(pa.int8())),
                ("labels", pa.list_(pa.int32())),
                ("token_count", pa.int64()),
                ("documents", pa.list_(pa.struct([*map(schema.field, identity_of(schema)), *_PLACE]))),
            ]
        )

    def regroup(self, batches: Iterator[pa.Table], context: Context) -> Iterator[pa.Table]:
        def stretches() -> Iterator[Stretch]:
            for stretch in self.stretches(batches, context):
                context.count("tokens_out", -stretch.added)
                yield stretch

        for sequences in self.sequences(stretches()):
            tokens = pc.sum(sequences["token_count"]).as_py()
            context.count("tokens_out", tokens)
            context.count("padding_tokens", len(sequences) * self.sequence_length - tokens)
            context.count("sequences", len(sequences))
            yield sequences

    def sequences(self, stretches: Iterator[Stretch]) -> Iterator[pa.Table]:
        # What is not yet in a sequence. A document that is partly in one starts before 0.
        ids, starts = np.empty(0, np.int32), np.empty(0, np.int64)
        documents: pa.Table | None = None
        for stretch in stretches:
            starts = np.concatenate([starts, len(ids) + stretch.lengths.cumsum() - stretch.lengths])
            ids = np.concatenate([ids, stretch.ids])
            documents = pa.concat_tables([*filter(None, [documents]), stretch.documents])
            if full := len(ids) - len(ids) % self.sequence_length:
                yield self._cut(ids[:full], full, starts, documents)
                unfinished = int(np.searchsorted(starts, full, "right")) - 1
                ids, starts, documents = ids[full:], starts[unfinished:] - full, documents[unfinished:]
        if len(ids):
            pad_id = stretch.eod_id if self.pad_id is None else self.pad_id
            padded = np.pad(ids, (0, self.sequence_length - len(ids)), constant_values=pad_id)
            yield self._cut(padded, len(ids), starts, documents)

    def _cut(
        self, ids: NDArray[np.int32], used: int, starts: NDArray[np.int64], documents: pa.Table
    ) -> pa.Table:
        """Whole sequences from `ids`, of which the first `used` belong to documents."""
        edges = np.arange(0, len(ids) + 1, self.sequence_length)
        piece_starts = np.union1d(starts[(starts > 0) & (starts < used)], edges[:-1])
        owners = np.searchsorted(starts, piece_starts, "right") - 1
        pieces = pa.StructArray.from_arrays(
            [
                *(column.combine_chunks() for column in documents.take(owners).columns),
                pa.array(piece_starts % self.sequence_length, pa.int32()),
                pa.array(np.diff(piece_starts, append=used), pa.int32()),
                pa.array(piece_starts - starts[owners]),
            ],
            fields=[*documents.schema, *_PLACE],
        )
        mask = np.ones(len(ids), np.int8)
        mask[used:] = 0
        labels = ids if used == len(ids) else np.where(mask, ids, np.int32(_IGNORED))
        return pa.table(
            {
                "input_ids": pa.ListArray.from_arrays(edges, ids),
                "attention_mask": pa.ListArray.from_arrays(edges, mask),
                "labels": pa.ListArray.from_arrays(edges, labels),
                "token_count": np.diff(np.minimum(edges, used)),
                "documents": pa.ListArray.from_arrays(np.searchsorted(piece_starts, edges), pieces),
            }
        )
