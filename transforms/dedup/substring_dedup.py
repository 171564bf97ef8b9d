from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from transforms.base import Context
from transforms.corpus import DOC, KEPT, Bucket, Corpus, PartitionedTable
from transforms.dedup._first_copies import CHECK, HASH, later_pieces, shared_keys
from transforms.dedup._sentences import whole_sentences
from transforms.frames import pl
from transforms.shared.characters import UNICODE
from transforms.spans import Span, SpanCutter, stretches


class SubstringDedup(SpanCutter):
    """Cuts each long run of words that an earlier document has too. The first copy in corpus order stays.

    Every such run is found, wherever it starts and however its lines are wrapped. Words are parted by ASCII
    white space, and compared exactly. What only repeats within one document stays. A document with nothing
    left goes as `emptied`.
    """

    min_words: int = Field(50, ge=5, le=500)
    """The shortest run. In scripts without spaces, two syllables count as a word."""
    whole_sentences: bool = True
    """Spare the sentences that a run covers only in part, as long as they hold less than a shortest run."""

    @property
    def shortest_run(self) -> int:
        return self.min_words

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        from transforms.dedup._windows import windows_of

        anchors = []
        for windows in windows_of(batch[self.text_column], self.shortest_run):
            found = windows.anchors
            anchors.append(np.concatenate([found[:1], found[1:][found[1:] != found[:-1]]]))
        return pl.DataFrame({HASH: np.concatenate(anchors), DOC: docs.repeat([*map(len, anchors)])})

    def decide(self, corpus: Corpus) -> PartitionedTable:
        suspects = corpus.group(corpus.group(corpus.keys, HASH, shared_keys), DOC, self.anchors_of_each)
        return self.cut(corpus, corpus.group(corpus.visit(suspects, self.windows_near), HASH, later_pieces))

    def anchors_of_each(self, bucket: Bucket) -> pl.DataFrame:
        return bucket.collect().group_by(DOC).agg(pl.col(HASH).unique().sort())

    def windows_near(self, batch: pa.Table, suspects: pl.DataFrame) -> pl.DataFrame:
        """Each run of `min_words` whose anchor another document has too."""
        from transforms.dedup._windows import windows_of

        chosen, every = [], windows_of(batch[self.text_column], self.shortest_run)
        for windows, anchors in zip(every, suspects[HASH].to_arrow(), strict=True):
            shared = anchors.values.to_numpy()
            is_shared = shared.take(shared.searchsorted(windows.anchors), mode="clip") == windows.anchors
            chosen.append([column[is_shared] for column in windows])
        hashes, anchors, starts, ends = map(np.concatenate, zip(*chosen, strict=True))
        docs = suspects[DOC].to_numpy().repeat([len(columns[0]) for columns in chosen])
        narrow = {CHECK: anchors, "start": starts, "end": ends}
        return pl.DataFrame({HASH: hashes, DOC: docs} | {n: v.astype(np.uint32) for n, v in narrow.items()})

    def join(self, repeats: pl.DataFrame) -> pl.DataFrame:
        """Runs that overlap here, and follow each other in the first copy, become one."""
        doc, kept = pl.col(DOC), pl.col(KEPT)
        start, end, kept_start = (pl.col(name).cast(pl.Int64) for name in ("start", "end", "kept_start"))
        overlaps = (doc == doc.shift()) & (start < end.shift())
        follows = (kept == kept.shift()) & kept_start.diff().is_between(0, (end - start).shift())
        runs = repeats.group_by((overlaps & follows).fill_null(False).not_().cum_sum().alias("run")).agg(
            doc.first(),
            start.first(),
            end.last(),
            kept.first(),
            kept_start.first(),
            shortest=(end - start).min(),
        )
        return runs.sort("run").drop("run")

    def trim(self, text: bytes, repeats: list[dict[str, Any]]) -> list[Span]:
        # Where runs with different first copies overlap, the later one takes the words that they share.
        limits = [*(row["start"] for row in repeats[1:]), len(text)]
        spans = [
            span._replace(end=min(span.end, limit))
            for span, limit in zip(super().trim(text, repeats), limits, strict=True)
        ]
        if not self.whole_sentences:
            return spans
        shortest, trimmed = {row["start"]: row["shortest"] for row in repeats}, []
        for stretch in stretches(text, spans):
            slack = min(shortest[span.start] for span in stretch)
            start, end = whole_sentences(text, stretch[0].start, stretch[-1].end, slack)
            for span in stretch:
                first, last = max(span.start, start), min(span.end, end)
                if first < last:
                    trimmed.append(Span(first, last, span.kept, span.kept_start + first - span.start))
        return trimmed
