from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context, Verdict
from transforms.corpus import DOC, KEPT
from transforms.frames import pl
from transforms.image._operator import ImageOperator
from transforms.shared.hash_deduplicator import TEXT_HASH, HashDeduplicator
from transforms.shared.pictures import BadImage, Picture

IMAGE_HASH = "__dj__imagehash"


class ImageDeduplicator(ImageOperator, HashDeduplicator):
    """Keeps the first of the rows whose images have equal perceptual hashes. Rows without images stay."""

    method: Literal["phash", "dhash", "whash", "ahash"] = "phash"
    """The hash: of cosine, difference, wavelet or average."""
    consider_text: bool = False
    """The texts must be equal too. Rows without images are then compared by their text."""

    def needs(self) -> list[str]:
        return [self.text_column] if self.consider_text else []

    def adds(self) -> Mapping[str, pa.DataType]:
        names = [TEXT_HASH, IMAGE_HASH] if self.consider_text else [IMAGE_HASH]
        return dict.fromkeys(names, pa.string()) if self.keep_hashes else {}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        found = [self._hash_row(pictures) for pictures in self.pictures(batch, context)]
        keys = pl.DataFrame(found, dict.fromkeys([IMAGE_HASH, "fault", "detail"], pl.String), orient="row")
        keys = keys.with_columns(pl.Series(TEXT_HASH, self.text_hashes(batch)) if self.consider_text else [])
        key = pl.concat_str(TEXT_HASH, IMAGE_HASH) if self.consider_text else pl.col(IMAGE_HASH)
        keys = keys.select(
            pl.Series(DOC, docs), "fault", "detail", *self.adds(), key=key.fill_null(pl.col("detail"))
        )
        return keys.filter(pl.col("key") != "")

    def judge_keys(self, keys: pl.DataFrame) -> pl.DataFrame:
        judged = super().judge_keys(keys)
        kept = pl.when(pl.col("fault").is_null()).then(KEPT)
        return judged.with_columns(kept, reason=pl.coalesce("fault", "reason")).drop("fault")

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        verdict = super().apply(batch, decisions, context)
        if not self.consider_text:
            self.announce_rows_without_images(sum(not row for row in self.pictures(batch, context)), context)
        # Rows without images have no key, and so no decision.
        return replace(verdict, columns={name: decisions[name].fill_null("") for name in self.adds()})

    def _hash_row(self, pictures: list[Picture]) -> tuple[str | None, str | None, str | None]:
        """The hashes of the row's distinct images, or else the reason and detail for the ledger."""
        from transforms.image._hashes import image_hash

        distinct = {picture.content or picture.path: picture for picture in pictures}
        try:
            return (
                "".join(image_hash(picture.pixels(), self.method) for picture in distinct.values()),
                None,
                None,
            )
        except BadImage as fault:
            return None, fault.reason, fault.detail
