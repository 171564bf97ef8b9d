from __future__ import annotations

import hashlib
import string
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context, Verdict
from transforms.columns import text_buffers
from transforms.corpus import DOC, KEPT, Bucket, Corpus, PartitionedTable
from transforms.dedup._preference import Preferring
from transforms.frames import pl
from transforms.shared.characters import UNICODE

PUNCTUATION = string.punctuation.encode()


class Ededup(Preferring):
    """Remove exact duplicates. The first in corpus order stays, unless `prefer` is set, and every null text.

    Composed and decomposed letters are equal, as Unicode defines them. The kept text is not changed.
    """

    version = 2
    aliases = {"doc_column": "text_column"}
    operational = frozenset({"doc_id_column"})

    key: Literal["exact", "loose"] = "exact"
    """`exact` compares every character. `loose` is Data Prep Kit's key, which ignores case, spaces, line
    feeds and ASCII punctuation, so that `a + b` equals `a - b`."""
    doc_id_column: str | None = None
    """Accepted for Data Prep Kit's sake, and not used."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        texts = batch[self.text_column]
        digests = [hashlib.sha256(key).digest() for key in self._compared(texts.drop_null())]
        has_text = texts.is_valid().to_numpy()
        ranks = {name: values.filter(has_text) for name, values in self.ranks(batch).items()}
        return pl.DataFrame({"sha256": pl.Series(digests, dtype=pl.Binary), DOC: docs[has_text], **ranks})

    def _compared(self, texts: pa.ChunkedArray) -> Iterator[bytes | memoryview]:
        data, offsets = text_buffers(texts)
        if data[offsets[0] : offsets[-1]].max(initial=0) >= 0x80:  # ASCII spares loading Numba.
            from transforms.shared.canonical import canonical

            texts = canonical(texts)
            data, offsets = text_buffers(texts)
        if self.key == "loose":
            squeezed = (text.replace(" ", "").replace("\n", "") for text in texts.to_pylist())
            return (text.lower().encode().translate(None, PUNCTUATION) for text in squeezed)
        return (data.data[start:end] for start, end in pairwise(offsets.tolist()))

    def decide(self, corpus: Corpus) -> PartitionedTable:
        keys = corpus.affected("sha256")
        return corpus.group(keys, "sha256", self.lesser_copies if self.prefer else self.later_copies)

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        self.note_unused(context, "doc_id_column")
        return super().apply(batch, decisions, context)

    def later_copies(self, bucket: Bucket) -> Iterator[pl.DataFrame]:
        open_key: list[pl.DataFrame] = []
        for piece in bucket.pieces("sha256"):
            rows = pl.concat([*open_key, piece]).with_columns(pl.col(DOC).min().over("sha256").alias(KEPT))
            open_key = [rows.tail(1).with_columns(pl.col(KEPT).alias(DOC)).drop(KEPT)]
            yield self._copies(rows)

    def lesser_copies(self, bucket: Bucket) -> Iterator[pl.DataFrame]:
        """The best copy may come last, so the bucket is read twice."""

        def best(rows: pl.DataFrame) -> pl.DataFrame:
            return self.best_first(rows, "sha256").unique("sha256", keep="first")

        kept = best(pl.concat(map(best, bucket.pieces("sha256")))).select("sha256", pl.col(DOC).alias(KEPT))
        for piece in bucket.pieces("sha256"):
            yield self._copies(piece.join(kept, "sha256"))

    def _copies(self, rows: pl.DataFrame) -> pl.DataFrame:
        copies = rows.select(DOC, KEPT).filter(pl.col(DOC) != pl.col(KEPT))
        detail = f"same text as {self.other_copy} ({self.key})"
        return copies.with_columns(reason=pl.lit("duplicate"), detail=pl.lit(detail))
