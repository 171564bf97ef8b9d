from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from transforms.base import Threshold
from transforms.errors import UsageError
from transforms.models import file_digest
from transforms.text._language_models import LanguageModelFilter, gathered


class PerplexityFilter(LanguageModelFilter):
    """Keeps documents by their `perplexity` under a KenLM model of SentencePiece pieces."""

    requires: ClassVar[Mapping[str, str]] = {"kenlm": "perplexity", "sentencepiece": "perplexity"}

    min_ppl: float = 0
    """The least perplexity to keep."""
    max_ppl: float | None = 1500
    """The greatest perplexity to keep."""

    @cached_property
    def _model(self) -> Any:
        import kenlm

        path = self.language_file("arpa.bin")
        try:
            return kenlm.Model(str(path))
        except (OSError, UnicodeError) as error:
            raise UsageError(f"{path} is not a KenLM model.") from error

    def state(self) -> Mapping[str, str]:
        return gathered(
            self.sentencepiece_state, lambda: {"kenlm_sha256": file_digest(self.language_file("arpa.bin"))}
        )

    def limits(self) -> Threshold:
        return Threshold("perplexity", self.min_ppl, self.max_ppl)

    def measure(self, texts: pa.ChunkedArray) -> NDArray[Any]:
        return np.array([self._perplexity(pieces.splitlines()) for pieces in self.pieces(texts)])

    def _perplexity(self, lines: list[str]) -> float:
        log_probability: float = sum(self._model.score(line) for line in lines)
        # The end of each line is predicted too.
        predictions = sum(len(line.split()) + 1 for line in lines)
        return round(float(10 ** (-log_probability / predictions)), 1) if predictions else 0.0
