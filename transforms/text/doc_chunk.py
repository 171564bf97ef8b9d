from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import Field, NonNegativeInt, field_validator, model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.lacking import lacking_options
from transforms.shared.following_tokenizer import FollowsTokenizer
from transforms.splitting import Splitter
from transforms.text._chunks import TokenChunker, sections

DOCUMENT_ID = "document_id"
_NO_DOCLING = "Docling's JSON is not read. Export it as Markdown, and use `chunking_type: li_markdown`."
_DOCLING_COLUMNS = ["output_jsonpath_column_name", "output_pageno_column_name", "output_bbox_column_name"]


class DocChunk(Splitter, FollowsTokenizer):
    """Splits long documents by tokens, or at Markdown headings.

    Without an overlap, a document's chunks put together are its text, to the last space. It cuts between
    words, unless a word is longer than a chunk. Each chunk has its number in `chunk_id`, its document's id in
    `source_document_id`, and the SHA-256 of its text as `document_id`. A blank document goes as `no_chunks`.
    """

    aliases: ClassVar = {"content_column_name": "text_column"}
    _lacking = lacking_options(
        output_chunk_column_name="Chunks take the place of the text, in its column. `select` renames it.",
        **dict.fromkeys([*_DOCLING_COLUMNS, "dl_min_chunk_len"], _NO_DOCLING),
    )

    chunking_type: Literal["li_token_text", "li_markdown"] = "li_token_text"
    """By tokens, or before each heading that starts with `#`."""
    chunk_size_tokens: int | None = Field(
        default_factory=lambda given: None if given.get("chunking_type") == "li_markdown" else 128, ge=16
    )
    """The most tokens in a chunk, with marks such as `[CLS]`. `li_markdown` has no limit unless set."""
    chunk_overlap_tokens: NonNegativeInt = 0
    """About how many tokens from the end of a chunk begin the next one too."""
    doc_id_column_name: str = DOCUMENT_ID
    """The column with each document's id, which then holds the chunk's. The default one may be absent."""
    output_source_doc_id_column_name: str = "source_document_id"
    """The column for the document's id."""
    output_chunk_column_id: str = "chunk_id"
    """The column for the chunk's number, from 0."""

    @field_validator("chunking_type", mode="before")
    @classmethod
    def _is_not_docling(cls, name: Any) -> Any:
        if name == "dl_json":
            raise ValueError(f"`dl_json` is lacking here. {_NO_DOCLING}")
        return name

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        size, overlap = self.chunk_size_tokens, self.chunk_overlap_tokens
        if size is None and (overlap or self.chunking_type == "li_token_text"):
            raise ValueError("splitting by tokens, or with an overlap, needs `chunk_size_tokens`")
        if size and overlap >= size:
            raise ValueError(
                f"`chunk_overlap_tokens`, {overlap}, must be less than `chunk_size_tokens`, {size}"
            )
        if len({self.text_column, *self.adds()}) < 4:
            raise ValueError("the text, the two ids and the chunk's number each need a column of their own")
        return self

    @cached_property
    def _chunker(self) -> TokenChunker | None:
        if not self.chunk_size_tokens:
            return None
        return TokenChunker(self.encoder, self.chunk_size_tokens, self.chunk_overlap_tokens)

    def state(self) -> Mapping[str, str]:
        return self.encoder.state() if self._chunker else {}

    def needs(self) -> list[str]:
        return [self.text_column, *({self.doc_id_column_name} - {DOCUMENT_ID})]

    def adds(self) -> Mapping[str, pa.DataType]:
        return {
            self.output_source_doc_id_column_name: pa.string(),
            self.output_chunk_column_id: pa.int64(),
            self.doc_id_column_name: pa.string(),
        }

    def split(self, batch: pa.Table, context: Context) -> Mapping[str, Values]:
        chunks = [self._chunks(text or "") for text in batch[self.text_column].to_pylist()]
        has_ids = self.doc_id_column_name in batch.schema.names
        ids = batch[self.doc_id_column_name].to_pylist() if has_ids else [None] * len(batch)
        return {
            self.text_column: chunks,
            self.output_source_doc_id_column_name: [
                [None if id is None else str(id)] * len(own) for id, own in zip(ids, chunks, strict=True)
            ],
            self.output_chunk_column_id: [list(range(len(own))) for own in chunks],
            self.doc_id_column_name: [[sha256(text.encode()).hexdigest() for text in own] for own in chunks],
        }

    def _chunks(self, text: str) -> list[str]:
        if not text.strip():
            return []
        parts = sections(text) if self.chunking_type == "li_markdown" else [text]
        return self._chunker.chunks(parts) if self._chunker else parts
