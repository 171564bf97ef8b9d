"""What the steps after `tokenization` share: documents as one stream of ids, each with its end marked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context, Transform
from transforms.columns import identity_of
from transforms.errors import UsageError

TOKENS = "tokens"


@dataclass(frozen=True)
class Stretch:
    """Consecutive documents. Each ends in one end-of-document token, so none is empty."""

    documents: pa.Table
    lengths: NDArray[np.int64]
    ids: NDArray[np.int32]
    added: int
    """How many of the end tokens are not the tokenizer's own."""
    vocab_size: int
    eod_id: int


class TokenStream(Transform):
    version: ClassVar = 2
    for_trainer: ClassVar = True

    eod_id: int | None = Field(None, ge=0)
    """The id that ends each document. By default, the tokenizer's end-of-text token."""

    def needs(self) -> list[str]:
        return [TOKENS]

    def check_columns(self, schema: pa.Schema) -> None:
        self._vocabulary(schema)

    def _vocabulary(self, schema: pa.Schema) -> tuple[int, int]:
        """The vocabulary's size and the end-of-document id."""
        metadata = (schema.field(TOKENS).metadata or {}) if TOKENS in schema.names else {}
        if b"vocab_size" not in metadata:
            raise UsageError("it reads what the step `tokenization` writes. Put that step before it.")
        vocab_size = int(metadata[b"vocab_size"])
        eod_id = self.eod_id
        if eod_id is None:
            if not metadata.get(b"eod_id", b"").isdigit():
                raise UsageError("the tokenizer names no end-of-text token. Choose one with `eod_id`.")
            eod_id = int(metadata[b"eod_id"])
        if eod_id >= vocab_size:
            raise UsageError(f"eod_id is {eod_id}, but the vocabulary ends at {vocab_size - 1}.")
        return vocab_size, eod_id

    def stretches(self, batches: Iterator[pa.Table], context: Context) -> Iterator[Stretch]:
        for batch in filter(len, batches):
            vocab_size, eod_id = self._vocabulary(batch.schema)
            ids = pc.list_flatten(batch[TOKENS]).to_numpy()
            lengths = pc.list_value_length(batch[TOKENS]).fill_null(0).to_numpy().astype(np.int64)
            # The ids are about to be narrowed, which would turn a stray one into another token.
            if len(ids) and not 0 <= ids.min() <= ids.max() < vocab_size:
                raise ValueError(f"ids from {ids.min()} to {ids.max()} in a vocabulary of {vocab_size}")
            # Some tokenizers, such as T5's, end each text themselves.
            ends, unended = lengths.cumsum(), np.ones(len(batch), bool)
            unended[lengths > 0] = ids[ends[lengths > 0] - 1] != eod_id
            ended = np.insert(ids.astype(np.int32), ends[unended], eod_id)
            added = len(ended) - len(ids)
            context.count("tokens_in", len(ids))
            context.count("eod_tokens", added)
            documents = batch.select(identity_of(batch.schema))
            yield Stretch(documents, lengths + unended, ended, added, vocab_size, eod_id)
