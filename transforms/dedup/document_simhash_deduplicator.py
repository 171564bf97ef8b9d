from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from transforms.base import Context, Verdict
from transforms.corpus import DOC, KEPT, Bucket, Corpus, CorpusFilter, PartitionedTable
from transforms.frames import pl
from transforms.shared.characters import UNICODE
from transforms.shared.operators import ALIASES
from transforms.shared.patterns import Pattern

SIMHASH = "__dj__simhash"


class DocumentSimhashDeduplicator(CorpusFilter):
    """Keeps the first of each group of documents that are linked by near SimHashes, as Data-Juicer does.

    Links chain, so a removed document need not be near the kept one. A text of four windows or fewer is
    hashed whole, so only its copies are linked to it. Composed and decomposed letters are equal, and every
    null text stays.
    """

    version = 2
    aliases: ClassVar[Mapping[str, str]] = ALIASES
    operational: ClassVar[frozenset[str]] = frozenset({"num_blocks"})

    tokenization: Literal["space", "punctuation", "character"] = "space"
    """Where the text is cut into tokens. `space` also cuts scripts without spaces into syllables."""
    window_size: int = Field(6, gt=0, lt=1 << 31)
    """The tokens in each hashed window."""
    lowercase: bool = True
    """Compare texts in lower case."""
    ignore_pattern: Pattern | None = None
    """A regular expression, such as `\\p{P}`, whose matches are left out, unless nothing else is left."""
    hamming_distance: int = Field(4, ge=0, le=16)
    """Two documents are linked if at most this many of their 64 bits differ."""
    num_blocks: PositiveInt = 6
    """Has no effect: it tunes Data-Juicer's search, and both searches find every link."""
    keep_hashes: bool = False
    """Add the hash as the column `__dj__simhash`."""

    def adds(self) -> Mapping[str, pa.DataType]:
        return {SIMHASH: pa.string()} if self.keep_hashes else {}

    def state(self) -> Mapping[str, str]:
        return UNICODE

    def hashes(self, batch: pa.Table) -> NDArray[np.uint64]:
        import regex

        from transforms.dedup import _simhash

        punctuation = regex.compile(r"\p{P}")
        cut = _simhash.CUTS[self.tokenization]
        hashes = np.empty(len(batch), np.uint64)
        for row, text in enumerate(self._compared(batch[self.text_column].fill_null(""))):
            tokens = punctuation.split(text) if self.tokenization == "punctuation" else [text]
            encoded = bytes([_simhash.BOUNDARY]).join(map(str.encode, tokens))
            hashes[row] = _simhash.simhash(np.frombuffer(encoded, np.uint8), cut, self.window_size)
        return hashes

    def _compared(self, column: pa.ChunkedArray) -> list[str]:
        import regex

        from transforms.shared.canonical import canonical
        from transforms.shared.syllables import by_syllable

        texts: list[str] = canonical(column).to_pylist()
        if self.lowercase:
            texts = [text.lower() for text in texts]
        if self.ignore_pattern:
            ignored = regex.compile(self.ignore_pattern)
            texts = [rest if (rest := ignored.sub("", text)).strip() else text for text in texts]
        if self.tokenization == "space":
            texts = by_syllable(pa.array(texts, pa.large_string())).to_pylist()
        return texts

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        has_text = batch[self.text_column].is_valid().to_numpy()
        docs, hashes = docs[has_text], self.hashes(batch)[has_text]
        # Setting the other bits tells the masks apart. Keys that still collide only cost comparisons.
        keys = [{DOC: docs, "hash": hashes, "key": hashes & mask | ~mask} for mask in self._masks()]
        return pl.concat(map(pl.DataFrame, keys))

    def _masks(self) -> Iterator[np.uint64]:
        """Of `hamming_distance + 2` blocks of bits, two near hashes agree in at least two: all such pairs."""
        count = self.hamming_distance + 2
        blocks = [sum(1 << bit for bit in range(first, 64, count)) for first in range(count)]
        return (np.uint64(one | other) for one, other in combinations(blocks, 2))

    def decide(self, corpus: Corpus) -> PartitionedTable:
        from transforms.dedup._groups import connected_groups

        groups = connected_groups(corpus, corpus.group(corpus.keys, "key", self.links))
        return corpus.group(groups, DOC, self.later_members)

    def links(self, bucket: Bucket) -> pl.DataFrame:
        from transforms.dedup._groups import OTHER
        from transforms.dedup._simhash import link_near

        rows = bucket.collect().sort("key", DOC)
        keys, hashes = (rows[name].to_numpy(writable=True) for name in ("key", "hash"))
        left, right = link_near(keys, hashes, self.hamming_distance)
        return pl.DataFrame({DOC: rows[DOC].gather(right), OTHER: rows[DOC].gather(left)}).unique()

    def later_members(self, bucket: Bucket) -> pl.DataFrame:
        from transforms.dedup._groups import GROUP

        detail = f"linked to an earlier document by SimHashes within {self.hamming_distance} bits"
        later = bucket.collect().filter(pl.col(DOC) != pl.col(GROUP)).rename({GROUP: KEPT})
        return later.with_columns(reason=pl.lit("near_duplicate"), detail=pl.lit(detail))

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        verdict = super().apply(batch, decisions, context)
        return replace(verdict, columns={name: [*map(str, self.hashes(batch))] for name in self.adds()})
