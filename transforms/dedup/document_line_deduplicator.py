from __future__ import annotations

import string
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray
from pydantic import PositiveInt

from transforms.base import Context, Verdict
from transforms.corpus import DOC, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl
from transforms.shared.characters import UNICODE
from transforms.shared.operators import ALIASES

HASH, LINES = "hash", "lines"
"""A line's hash, and its numbers within one document."""


class DocumentLineDeduplicator(CorpusFilter):
    """Cuts the lines that many documents have, such as menus and notices, out of all of them.

    A document with nothing left goes as `emptied`. To keep a line's first copy, use `paragraph_dedup`.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    frequency_threshold: PositiveInt = 6
    """A line goes if more documents than this have it."""
    lowercase: bool = False
    """Compare lines in lower case."""
    ignore_special_character: bool = False
    """Compare lines without white space, digits and ASCII punctuation, unless they have nothing else."""
    min_line_length: int = 2
    """Shorter lines stay."""
    skip_brackets: bool = True
    """Lines of only brackets and `;` stay."""
    skip_markdown_headers: bool = True
    """Lines that start with `#` stay."""
    skip_latex_env: bool = True
    """Lines that start with `\\begin{` or `\\end{` stay."""
    skip_html_tags: bool = True
    """Lines of one HTML tag stay."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def decides(self) -> Mapping[str, pa.DataType]:
        return {LINES: pa.list_(pa.int64())}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        from transforms.shared.canonical import canonical

        spared = {
            "^$": True,
            r"^[{}\[\]();]*$": self.skip_brackets,
            "^#": self.skip_markdown_headers,
            r"^\\(?:begin|end)\{": self.skip_latex_env,
            "^</?[A-Za-z][^>]*>?$": self.skip_html_tags,
        }
        line, texts = pl.col("line"), pl.Series(canonical(batch[self.text_column]))
        compared = line.str.to_lowercase() if self.lowercase else line
        if self.ignore_special_character:
            rest = compared.str.replace_all(rf"[\s\d{pl.escape_regex(string.punctuation)}]+", "")
            compared = pl.when(rest == "").then(compared).otherwise(rest)
        lines = (
            pl.DataFrame({DOC: docs, "line": texts.fill_null("").str.split("\n")})
            .with_columns(pl.int_ranges(line.list.len()).alias(LINES))
            .explode("line", LINES)
            .with_columns(line.str.strip_chars())
            .filter(line.str.len_chars() >= self.min_line_length)
            .filter(~line.str.contains("|".join(pattern for pattern, is_on in spared.items() if is_on)))
            .with_columns(compared.cast(pl.Binary).alias("line"))
        )
        hashes = pl.Series(HASH, [*map(xxhash.xxh3_64_intdigest, lines["line"].to_list())], pl.UInt64)
        return lines.with_columns(hashes).group_by(DOC, HASH).agg(LINES)

    def decide(self, corpus: Corpus) -> PartitionedTable:
        return corpus.group(corpus.group(corpus.keys, HASH, self.frequent), DOC, self.by_document)

    def frequent(self, bucket: Bucket) -> Iterator[pl.DataFrame]:
        """In two passes, since one line may be in every document."""
        counts = pl.concat(keys.group_by(HASH).len() for keys in bucket).group_by(HASH).sum()
        chosen = counts.filter(pl.col("len") > self.frequency_threshold)
        for keys in bucket:
            yield keys.join(chosen, HASH, "semi").select(DOC, LINES)

    def by_document(self, bucket: Bucket) -> pl.DataFrame:
        return bucket.collect().explode(LINES).group_by(DOC).agg(pl.col(LINES).sort())

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        texts, emptied = batch[self.text_column].to_pylist(), np.zeros(len(batch), bool)
        for row, numbers in enumerate(decisions[LINES].to_pylist()):
            if cut := set(numbers or ()):
                left = "\n".join(line for at, line in enumerate(texts[row].split("\n")) if at not in cut)
                context.count("lines_cut", len(cut))
                texts[row], emptied[row] = left, not left.strip()
        detail = f"more than {self.frequency_threshold} documents have each of its lines"
        return Verdict(emptied, "emptied", detail, columns={self.text_column: texts})
