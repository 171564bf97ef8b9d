"""The base of Data-Juicer's deduplicators that keep the first row with each hash."""

from __future__ import annotations

import hashlib
import string
import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from transforms.corpus import DOC, KEPT, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl
from transforms.shared.characters import UNICODE, whitespace

if TYPE_CHECKING:
    from transforms.shared.scanning import Substitution

TEXT_HASH = "__dj__hash"


class HashDeduplicator(CorpusFilter):
    """Key rows hold `DOC`, `key` and the columns that `adds` declares."""

    version = 2

    lowercase: bool = False
    """Compare texts in lower case."""
    ignore_non_character: bool = False
    """Compare texts without their whitespace, digits and ASCII punctuation. A text that has nothing else
    is compared whole."""
    keep_hashes: bool = False
    """Add the hashes as columns, under Data-Juicer's names."""

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def text_hashes(self, batch: pa.Table) -> list[str]:
        from transforms.shared.canonical import canonical

        texts = canonical(batch[self.text_column].fill_null(""))
        if self.lowercase:
            texts = pa.array([text.lower() for text in texts.to_pylist()], pa.large_string())
        if self.ignore_non_character:
            letters = _without_non_characters()(texts)
            is_blank = pc.equal(pc.utf8_trim(letters, whitespace()), "")
            texts = pc.if_else(is_blank, texts, letters) if is_blank.true_count else letters
        encoded = pc.utf8_trim(texts, whitespace()).cast(pa.large_binary()).to_pylist()
        return [hashlib.md5(text, usedforsecurity=False).hexdigest() for text in encoded]

    def decide(self, corpus: Corpus) -> PartitionedTable:
        return corpus.group(corpus.affected("key"), "key", self.keep_first)

    def keep_first(self, bucket: Bucket) -> pl.DataFrame:
        rows = self.judge_keys(bucket.collect()).drop("key")
        return rows if self.keep_hashes else rows.drop_nulls("reason")

    def judge_keys(self, keys: pl.DataFrame) -> pl.DataFrame:
        first = pl.col(DOC).min().over("key")
        is_copy = pl.col(DOC) != first
        return keys.with_columns(
            pl.when(is_copy).then(pl.lit("duplicate")).alias("reason"),
            pl.when(is_copy).then(first).alias(KEPT),
        )


@cache
def _without_non_characters() -> Substitution:
    import regex

    from transforms.shared.scanning import Substitution

    spaces_and_digits = regex.findall(r"[\s\d]", "".join(map(chr, range(sys.maxunicode + 1))))
    return Substitution(dict.fromkeys([*spaces_and_digits, *string.punctuation], ""))
