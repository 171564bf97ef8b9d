"""The base of steps that cut spans out of texts in view of the whole corpus."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import NonNegativeInt

from transforms.base import Context, Verdict
from transforms.corpus import DOC, KEPT, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl

CUTS = "cuts"
"""The decision column with a document's spans, in order. They count UTF-8 bytes of the arriving text."""
CUT = pa.struct(
    [
        ("start", pa.int64()),
        ("end", pa.int64()),
        ("kept_start", pa.int64()),
        ("kept_source", pa.string()),
        ("kept_position", pa.int64()),
        ("kept_chunk", pa.int64()),
    ]
)
WHITESPACE = b" \t\n\r\v\f"


class Span(NamedTuple):
    start: int
    end: int
    kept: int
    """The document with the first copy."""
    kept_start: int


class SpanCutter(CorpusFilter):
    """Cuts what an earlier document has too. Bytes in = bytes out + `bytes_cut` + the ledger's bytes."""

    min_remaining_bytes: NonNegativeInt = 0
    """Remove a cut document with less than this left. One with no letter or digit left always goes."""

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def decides(self) -> Mapping[str, pa.DataType]:
        return {CUTS: pa.list_(CUT)}

    def cut(self, corpus: Corpus, repeats: PartitionedTable) -> PartitionedTable:
        """The last rounds. `repeats` has `DOC` and the fields of `Span`, with any rows for a document."""
        return corpus.visit(corpus.group(repeats, DOC, self.by_document), self.decide_cuts)

    def join(self, repeats: pl.DataFrame) -> pl.DataFrame:
        """May turn rows, which are sorted by document and start, into fewer."""
        return repeats

    def trim(self, text: bytes, repeats: list[dict[str, Any]]) -> list[Span]:
        """What to cut for these rows of `join`, in order, with no overlap and no white space around."""
        return [Span(*map(row.__getitem__, Span._fields)) for row in repeats]

    def by_document(self, bucket: Bucket) -> pl.DataFrame:
        joined = self.join(bucket.collect().sort(DOC, "start"))
        return joined.group_by(DOC).agg(repeats=pl.struct(pl.exclude(DOC)))

    def decide_cuts(self, batch: pa.Table, found: pl.DataFrame) -> pl.DataFrame:
        rows = []
        for text, (doc, repeats) in zip(self.bytes_of(batch), found.iter_rows(), strict=True):
            spans = list(with_gaps(text, self.trim(text, repeats)))
            row = {DOC: doc, CUTS: [span._asdict() for span in spans]}
            left = without(text, [span[:2] for span in spans])
            if len(left) < self.min_remaining_bytes or not any(map(str.isalnum, left.decode())):
                longest = max(spans, key=lambda span: span.end - span.start)
                row |= {"reason": "emptied", "measure": "remaining_bytes", "value": len(left)}
                row |= {"detail": "earlier documents hold its text", KEPT: longest.kept}
            rows.append(row)
        cuts = pl.List(pl.Struct(dict.fromkeys(Span._fields, pl.Int64)))
        words = dict.fromkeys(["reason", "detail", "measure"], pl.String)
        return pl.DataFrame(rows, {DOC: pl.Int64, CUTS: cuts, KEPT: pl.Int64, "value": pl.Float64, **words})

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        texts = self.bytes_of(batch)
        for row, (cuts, reason) in enumerate(
            zip(decisions[CUTS].to_pylist(), decisions["reason"].to_pylist(), strict=True)
        ):
            if cuts and not reason:
                left = without(texts[row], [(cut["start"], cut["end"]) for cut in cuts])
                context.count("spans_cut", len(cuts))
                context.count("bytes_cut", len(texts[row]) - len(left))
                texts[row] = left
        rewritten = pa.array(texts, pa.large_binary()).cast(batch[self.text_column].type)
        return replace(super().apply(batch, decisions, context), columns={self.text_column: rewritten})

    def bytes_of(self, batch: pa.Table) -> list[bytes]:
        """A null text is None."""
        return list(batch[self.text_column].cast(pa.large_binary()).to_pylist())


def without(text: bytes, spans: list[tuple[int, int]]) -> bytes:
    bounded = [(0, 0), *spans, (len(text), len(text))]
    return b"".join(text[end:start] for (_, end), (start, _) in pairwise(bounded))


def stretches(text: bytes, spans: list[Span]) -> Iterator[list[Span]]:
    """The spans, grouped where only white space parts them."""
    first = 0
    for index, (span, following) in enumerate(pairwise([*spans, None]), 1):
        assert span
        if following is None or text[span.end : following.start].strip():
            yield spans[first:index]
            first = index


def with_gaps(text: bytes, spans: list[Span]) -> Iterator[Span]:
    """Widens spans over white space, so that one gap is left where there were two."""
    for stretch in stretches(text, spans):
        start, end = _widened(text, stretch[0].start, stretch[-1].end)
        bounds = [start, *(span.start for span in stretch[1:]), end]
        for span, (first, last) in zip(stretch, pairwise(bounds), strict=True):
            yield span._replace(start=first, end=last)


def _widened(text: bytes, start: int, end: int) -> tuple[int, int]:
    """The gap with more line breaks stays, and the next line keeps its indentation."""
    left, right = start, end
    while left and text[left - 1] in WHITESPACE:
        left -= 1
    while right < len(text) and text[right] in WHITESPACE:
        right += 1
    breaks_before, breaks_after = text.count(b"\n", left, start), text.count(b"\n", end, right)
    next_line = text.rfind(b"\n", end, right) + 1
    if not left:
        return 0, next_line or right
    if right == len(text) or left == start or breaks_after > breaks_before:
        return left, end
    return (text.rfind(b"\n", left, start) + 1, next_line) if breaks_after else (start, right)
