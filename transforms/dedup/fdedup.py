from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field, model_validator

from transforms.base import Context, Threshold, Verdict
from transforms.corpus import DOC, IS_REFERENCE, KEPT, Bucket, Corpus, PartitionedTable
from transforms.dedup._preference import Preferring
from transforms.frames import pl
from transforms.shared.characters import UNICODE

BAND_RECALL = 0.995
"""The least chance that two documents exactly at the threshold share a band."""
SKETCH_DEVIATIONS = 3.5
"""Such a pair's sketches differ by more than this many standard deviations once in a thousand times."""
CUT_SHORT = "kept_at_max_comparisons"


class Fdedup(Preferring):
    """Remove near duplicates: documents whose exact Jaccard similarity with an earlier kept one is high.

    Words are split on ASCII whitespace, and in scripts without spaces each syllable is one. ASCII case is
    folded, and composed and decomposed letters are equal. MinHash only proposes candidates, and finds at
    least 99% of the pairs at the threshold. The ledger names the earliest kept match. With `prefer`, a
    preferred document counts as earlier.
    """

    version = 3
    aliases = {"contents_column": "text_column"}
    operational = frozenset({"document_id_column", "num_segments"})

    jaccard_similarity_threshold: float = Field(0.75, gt=0, le=1)
    """A document goes if its similarity reaches this."""
    word_shingle_size: int = Field(5, ge=1)
    """Words or characters in a shingle. A shorter text is one shingle."""
    shingle_option: Literal["word", "char", "code"] = "word"
    """`char` takes characters other than ASCII whitespace, in place of words. `code` splits words at ASCII
    punctuation too and drops it, as BigCode does, so that a reformatted copy is found."""
    operation_mode: Literal["filter_duplicates", "filter_non_duplicates", "annotate"] = "filter_duplicates"
    """Remove duplicates, keep only them, or keep all and put `d` in the column `duplicate`."""
    max_comparisons: int = Field(1000, ge=1)
    """The most exact comparisons for one document. Those that share its rarest shingles come first. Past
    it, the ledger may name a later match, and the run counts the documents that stay for want of one."""
    num_permutations: int = Field(128, ge=16, le=1024)
    """The length of a MinHash signature. Its bands follow from the threshold."""
    seed: int = Field(42, ge=0, lt=2**32)
    """Of the permutations."""
    document_id_column: str | None = None
    """Accepted for Data Prep Kit's sake, and not used."""
    num_segments: int | None = None
    """Accepted for Data Prep Kit's sake, and not used."""

    @model_validator(mode="after")
    def _recall_is_within_reach(self) -> Self:
        if not self.band_rows:
            raise ValueError("so low a threshold needs a higher num_permutations")
        return self

    def thresholds(self) -> list[Threshold]:
        removes = self.operation_mode == "filter_duplicates"
        return [Threshold("jaccard_similarity", maximum=self.jaccard_similarity_threshold)] * removes

    @cached_property
    def band_rows(self) -> int:
        """The longest bands, and so the fewest false candidates, that keep the recall."""
        threshold, length = self.jaccard_similarity_threshold, self.num_permutations
        enough = (r for r in range(1, length + 1) if 1 - (1 - threshold**r) ** (length // r) >= BAND_RECALL)
        return max(enough, default=0)

    @cached_property
    def most_differing_bits(self) -> int:
        from transforms.dedup._minhash import SKETCH_BITS

        bits, chance = min(SKETCH_BITS, self.num_permutations), (1 - self.jaccard_similarity_threshold) / 2
        return math.ceil(bits * chance + SKETCH_DEVIATIONS * math.sqrt(bits * chance * (1 - chance)))

    @cached_property
    def permutations(self) -> NDArray[np.uint32]:
        """The odd factors and the terms of datasketch's `affine32` scheme."""
        draw, count = np.random.RandomState(self.seed).randint, self.num_permutations
        return np.array([2 * draw(0, 1 << 31, count, np.uint32) + 1, draw(0, 1 << 32, count, np.uint32)])

    def state(self) -> Mapping[str, str]:
        draw = self.permutations.astype("<u4").tobytes()
        return UNICODE | {"permutations_sha256": hashlib.sha256(draw).hexdigest()}

    def adds(self) -> Mapping[str, pa.DataType]:
        return {"duplicate": pa.string()} if self.operation_mode == "annotate" else {}

    def decides(self) -> Mapping[str, pa.DataType]:
        return {**self.adds(), CUT_SHORT: pa.bool_()}

    def warm_up(self) -> None:
        from transforms.dedup import _minhash, _near_duplicates  # noqa: F401

        _minhash.signatures(*self._shingles(pa.chunked_array([[""]])), self.permutations)

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        from transforms.dedup._minhash import bands_and_sketches, signatures

        texts = batch[self.text_column]
        bands, sketches = bands_and_sketches(
            signatures(*self._shingles(texts.drop_null()), self.permutations), self.band_rows
        )
        each = {
            DOC: docs[texts.is_valid().to_numpy()],
            "sketch_low": sketches[:, 0],
            "sketch_high": sketches[:, 1],
        }
        return pl.DataFrame(
            {"band": bands.ravel()} | {name: v.repeat(bands.shape[1]) for name, v in each.items()}
        )

    def decide(self, corpus: Corpus) -> PartitionedTable:
        from transforms.dedup._groups import GROUP, connected_groups

        candidates = connected_groups(corpus, corpus.group(corpus.affected("band"), "band", self.propose))
        return corpus.settle(candidates, GROUP, self.describe, self.verify)

    def propose(self, bucket: Bucket) -> Iterator[pl.DataFrame]:
        from transforms.dedup._near_duplicates import link_candidates

        return link_candidates(bucket, self.most_differing_bits)

    def describe(self, batch: pa.Table, candidates: pl.DataFrame) -> pl.DataFrame:
        from transforms.dedup._shingles import as_sets

        hashes, offsets = as_sets(*self._shingles(batch[self.text_column]))
        sets = pa.LargeListArray.from_arrays(offsets, hashes)
        if self.against:
            candidates = candidates.with_columns(pl.Series(IS_REFERENCE, batch[IS_REFERENCE]))
        return candidates.with_columns(shingles=pl.Series(sets), **self.ranks(batch))

    def verify(self, bucket: Bucket) -> pl.DataFrame:
        from transforms.dedup._near_duplicates import walk_groups

        threshold, has_match = self.jaccard_similarity_threshold, pl.col(KEPT).is_not_null()
        words = {
            "reason": "near_duplicate",
            "measure": "jaccard_similarity",
            "detail": f"similarity with {self.other_copy} is at least {threshold}",
        }
        return walk_groups(bucket, self.best_first, threshold, self.max_comparisons).with_columns(
            (~has_match).alias(CUT_SHORT),
            **{name: pl.when(has_match).then(pl.lit(text)) for name, text in words.items()},
        )

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        self.note_unused(context, "document_id_column", "num_segments")
        is_duplicate = decisions["reason"].is_valid()
        if cut_short := pc.sum(decisions[CUT_SHORT]).as_py():
            context.count(CUT_SHORT, cut_short)
            context.note(
                f"{{{CUT_SHORT}}} document(s) stayed because the search ended at max_comparisons "
                f"({self.max_comparisons:,}). Raise it to find any near duplicates that they have."
            )
        if self.operation_mode == "annotate":
            context.count("duplicates", len(batch) - decisions["reason"].null_count)
            return Verdict(columns={"duplicate": pc.if_else(is_duplicate, "d", "")})
        if self.operation_mode == "filter_non_duplicates":
            return Verdict(remove=pc.invert(is_duplicate), reason="not_a_duplicate")
        return super().apply(batch, decisions, context)

    def _shingles(self, texts: pa.ChunkedArray) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        from transforms.dedup._shingles import shingles, without_punctuation
        from transforms.shared.canonical import canonical
        from transforms.shared.syllables import by_syllable

        texts, by_character = canonical(texts), self.shingle_option == "char"
        if self.shingle_option == "code":
            texts = without_punctuation(texts)
        return shingles(texts if by_character else by_syllable(texts), self.word_shingle_size, by_character)
