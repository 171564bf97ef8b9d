from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context
from transforms.corpus import Bucket, Corpus, CorpusSummary, PartitionedTable
from transforms.frames import pl

TOP_WORDS = 20


class Profiler(CorpusSummary):
    """Count the words of the corpus into one table, the commonest first.

    Words are put in lower case, and parted by whitespace and punctuation: `os.path.join` is three. `don't`,
    `well-known`, `file_name` and `3.14` are one each. In scripts without spaces, it counts syllables.
    """

    version = 2
    aliases = {"doc_column": "text_column"}
    file_stem = "word_counts"
    order = {"count": "descending", "word": "ascending"}

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        self.check_columns(schema)
        return pa.schema([("word", pa.string()), ("count", pa.int64())])

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        from transforms.general._word_counts import count_words

        return count_words(batch[self.text_column])

    def decide(self, corpus: Corpus) -> PartitionedTable:
        return corpus.group(corpus.keys, "word", self.add_up)

    def add_up(self, bucket: Bucket) -> pl.DataFrame:
        return bucket.collect().lazy().group_by("word").sum().collect(engine="streaming")

    def headline(self, first_rows: pa.Table, rows: int) -> Mapping[str, Any]:
        top = first_rows.slice(0, TOP_WORDS).to_pylist()
        return {"unique_words": rows, "top_words": [[row["word"][:100], row["count"]] for row in top]}
