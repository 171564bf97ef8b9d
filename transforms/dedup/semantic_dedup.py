from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context, Threshold, Verdict
from transforms.columns import is_list
from transforms.corpus import Bucket, Corpus, PartitionedTable
from transforms.dedup._preference import Preferring
from transforms.errors import UsageError
from transforms.frames import pl
from transforms.lacking import lacking_options
from transforms.shared.embeddings import WINDOWS, windows_column


class SemanticDedup(Preferring):
    """Remove documents that say the same as an earlier kept one, by the cosine of their embeddings.

    Put `text_encoder` before it. Faiss only proposes candidates: each removal is checked against the true
    cosine, and a long document must also match window by window. A document stays if it has no embedding, or
    if the model could not read all of it. The ledger names the closest kept match. With `prefer`, a preferred
    document counts as earlier.

    Ledger reason: `semantic_duplicate`.
    """

    requires: ClassVar[Mapping[str, str]] = {"faiss": "embeddings"}
    _lacking = lacking_options(against="`fdedup` compares with a reference, by its words.")

    cosine_similarity_threshold: float = Field(0.98, gt=0, le=1)
    """A document goes if its similarity reaches this. The default suits `text_encoder`'s default model."""
    embeddings_column: str = "embeddings"
    """The column that holds the vectors."""
    num_probes: int = Field(4, ge=1, le=64)
    """In how many cells of the index a document looks for its neighbours. More find more, and cost more."""
    against: None = None
    """Not available for this step."""

    def thresholds(self) -> list[Threshold]:
        return [Threshold("cosine_similarity", maximum=self.cosine_similarity_threshold)]

    def check_columns(self, schema: pa.Schema) -> None:
        name, windows = self.embeddings_column, windows_column(self.embeddings_column)
        if name not in schema.names:
            raise UsageError(
                f"there is no column '{name}'. Put `text_encoder` first, or set `embeddings_column`."
            )
        super().check_columns(schema)
        if not _is_vector(found := schema.field(name).type):
            raise UsageError(f"the column '{name}' holds {found}, not lists of floats.")
        if windows in schema.names and not (
            is_list(found := schema.field(windows).type) and _is_vector(found.value_type)
        ):
            raise UsageError(f"the column '{windows}' holds {found}, not the windows of `text_encoder`.")

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        from transforms.dedup._cells import keys_of

        rows, vectors = self._comparable(batch)
        return keys_of(vectors, docs[rows])

    def decide(self, corpus: Corpus) -> PartitionedTable:
        from transforms.dedup._cells import CELL, DIGEST, POINT, link_neighbours, matrix, place, sample, train
        from transforms.dedup._groups import GROUP, connected_groups

        if not corpus.keys.rows:
            return corpus.keys
        drawn = corpus.group(corpus.keys, DIGEST, partial(sample, documents=corpus.keys.rows))
        centres = matrix(corpus.collect(corpus.group(drawn, CELL, train))[POINT])
        placed = corpus.group(corpus.keys, DIGEST, partial(place, centres=centres, probes=self.num_probes))
        links = corpus.group(
            placed, CELL, partial(link_neighbours, threshold=self.cosine_similarity_threshold)
        )
        return corpus.settle(connected_groups(corpus, links), GROUP, self.describe, self.verify)

    def describe(self, batch: pa.Table, candidates: pl.DataFrame) -> pl.DataFrame:
        vectors = batch[self.embeddings_column]
        return candidates.with_columns(
            vector=pl.Series(vectors.cast(pa.large_list(vectors.type.value_type))),
            windows=pl.Series(self._windows(batch)),
            **self.ranks(batch),
        )

    def verify(self, bucket: Bucket) -> pl.DataFrame:
        from transforms.dedup._cosines import walk_groups

        threshold = self.cosine_similarity_threshold
        return walk_groups(bucket, self.best_first, threshold).with_columns(
            reason=pl.lit("semantic_duplicate"),
            measure=pl.lit("cosine_similarity"),
            detail=pl.lit(f"similarity with {self.other_copy} is at least {threshold}"),
        )

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        if left_out := len(batch) - len(self._comparable(batch)[0]):
            context.count("not_compared", left_out)
            context.note("Documents with no embedding of their whole text stay, and count as `not_compared`.")
        return super().apply(batch, decisions, context)

    def _comparable(self, batch: pa.Table) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
        """The rows whose vector has a direction and stands for the whole text, and those vectors."""
        from transforms.dedup._cells import check_one_length

        lengths = pc.list_value_length(batch[self.embeddings_column]).fill_null(0).to_numpy()
        is_read = (lengths > 0) & (pc.list_value_length(self._windows(batch)).fill_null(1).to_numpy() > 0)
        check_one_length({*np.unique(lengths[is_read])})
        values = pc.list_flatten(batch[self.embeddings_column].filter(is_read)).to_numpy()
        vectors = values.reshape(-1, lengths[is_read].max(initial=1))
        has_direction = np.isfinite(vectors).all(1) & vectors.any(1)
        return np.flatnonzero(is_read)[has_direction], vectors[has_direction]

    def _windows(self, batch: pa.Table) -> pa.ChunkedArray:
        name = windows_column(self.embeddings_column)
        return (
            batch[name] if name in batch.schema.names else pa.chunked_array([pa.nulls(len(batch), WINDOWS)])
        )


def _is_vector(data_type: pa.DataType) -> bool:
    is_any_list = is_list(data_type) or pa.types.is_fixed_size_list(data_type)
    return bool(is_any_list and pa.types.is_floating(data_type.value_type))
