from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Context
from transforms.corpus import DOC
from transforms.frames import pl
from transforms.shared.hash_deduplicator import TEXT_HASH, HashDeduplicator
from transforms.shared.operators import ALIASES


class DocumentDeduplicator(HashDeduplicator):
    """Keeps the first of the documents whose texts are equal once trimmed, by MD5 as in Data-Juicer.

    Composed and decomposed letters are equal. Every null text stays.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    def adds(self) -> Mapping[str, pa.DataType]:
        return {TEXT_HASH: pa.string()} if self.keep_hashes else {}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        keys = pl.DataFrame({DOC: docs} | dict.fromkeys(["key", *self.adds()], self.text_hashes(batch)))
        return keys.filter(batch[self.text_column].is_valid().to_numpy())
