from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field, model_validator

from transforms.base import Context, Verdict
from transforms.frames import pl
from transforms.mixing._budgets import COPIES, Budgeted
from transforms.shared import draws
from transforms.shared.token_counts import TokenCount


class Sample(Budgeted):
    """Keeps a random share of the documents, or as many as fit a token budget. The others are `not_sampled`.

    A document's name and the seed decide, so a larger fraction keeps all that a smaller one does, and new
    data changes no other document's fate. A budget counts end tokens, and passes held-out documents through.
    """

    removes = False

    fraction: float | None = Field(None, gt=0, le=1)
    """The share to keep."""
    tokens: TokenCount | None = None
    """In place of a fraction: the most tokens to keep, such as `50M`. It needs `tokenization` before it."""
    by: str | None = None
    """With a fraction: a column, such as `repo_name`, whose groups stay or go as a whole."""

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        if (self.fraction is None) == (self.tokens is None):
            raise ValueError("give either `fraction` or `tokens`")
        if self.by and self.tokens:
            raise ValueError("`by` goes with `fraction`, not with `tokens`")
        return self

    def needs(self) -> list[str]:
        return super().needs() if self.tokens else self.carries()

    def carries(self) -> list[str]:
        return [self.by] if self.by else []

    def parts(self, batch: pa.Table) -> pa.Array:
        return pa.repeat("", len(batch))

    def targets(self, available: Mapping[str, int]) -> Mapping[str, int]:
        return {part: min(tokens, self.tokens or 0) for part, tokens in available.items()}

    def keys(self, batch: pa.Table, docs: NDArray[np.int64], context: Context) -> pl.DataFrame:
        return super().keys(batch, docs, context) if self.tokens else pl.DataFrame()

    def apply(self, batch: pa.Table, decisions: pa.Table, context: Context) -> Verdict:
        if self.fraction is None:
            return Verdict(pc.equal(decisions[COPIES], 0), "not_sampled")
        drawn = draws.by_identity(batch, "sample", self.seed)
        drawn = draws.by_group(batch, self.by, drawn, "sample", self.seed) if self.by else drawn
        return Verdict(draws.fractions(drawn) >= self.fraction, "not_sampled")
