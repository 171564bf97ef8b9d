from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from transforms.base import Context
from transforms.corpus import DOC, Corpus, PartitionedTable
from transforms.dedup._first_copies import CHECK, HASH, later_pieces
from transforms.frames import pl
from transforms.shared.characters import UNICODE
from transforms.spans import SpanCutter


class ParagraphDedup(SpanCutter):
    """Cuts each paragraph that an earlier document has too. The first copy in corpus order stays.

    White space around a paragraph does not count, and composed and decomposed letters are equal. What only
    repeats within one document, such as a refrain, stays. A document with nothing left goes as `emptied`.
    """

    min_bytes: PositiveInt = 50
    """Shorter paragraphs, such as headings, are never cut."""
    separator: str = Field("\n", min_length=1)
    """What parts paragraphs. Text from web pages has one on each line."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        rows = [
            (doc, *paragraph)
            for doc, text in zip(docs.tolist(), self.bytes_of(batch), strict=True)
            for paragraph in self._paragraphs(text or b"")
        ]
        schema = {DOC: pl.Int64, CHECK: pl.UInt32, HASH: pl.UInt64, "start": pl.UInt32, "end": pl.UInt32}
        return pl.DataFrame(rows, schema, orient="row")

    def decide(self, corpus: Corpus) -> PartitionedTable:
        return self.cut(corpus, corpus.group(corpus.keys, HASH, later_pieces))

    def _paragraphs(self, text: bytes) -> Iterator[tuple[int, int, int, int]]:
        separator, at = self.separator.encode(), 0
        for piece in text.split(separator):
            compared = paragraph = piece.strip()
            if not paragraph.isascii():
                compared = unicodedata.normalize("NFC", paragraph.decode()).encode()
            if len(compared) >= self.min_bytes:
                start, digest = at + piece.index(paragraph[:1]), xxhash.xxh3_128_intdigest(compared)
                yield *divmod(digest >> 32, 1 << 64), start, start + len(paragraph)
            at += len(piece) + len(separator)
