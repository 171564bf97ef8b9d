from __future__ import annotations

import string
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from transforms.base import LocalPath
from transforms.dedup.fdedup import Fdedup
from transforms.errors import UsageError, install_hint
from transforms.frames import pl
from transforms.models import file_digest
from transforms.shared.operators import ALIASES
from transforms.shared.patterns import Pattern

# `fdedup` folds these or passes over them. Where they must count, private characters stand in.
CAPITALS, SPACES = string.ascii_uppercase, string.whitespace


class DocumentMinhashDeduplicator(Fdedup):
    """`fdedup` with the options and defaults of Data-Juicer's operator.

    A document goes only if its exact Jaccard similarity with an earlier kept one reaches the threshold.
    """

    aliases = {
        **ALIASES,
        "jaccard_threshold": "jaccard_similarity_threshold",
        "window_size": "word_shingle_size",
    }

    jaccard_similarity_threshold: float = Field(0.7, gt=0, le=1)
    """A document goes if its similarity reaches this."""
    num_permutations: int = Field(256, ge=16, le=1024)
    """The length of a MinHash signature. Its bands follow from the threshold."""
    tokenization: Literal["space", "punctuation", "character", "sentencepiece"] = "space"
    """Where the text is cut into tokens. It sets `shingle_option`."""
    lowercase: bool = True
    """Compare texts in lower case."""
    ignore_pattern: Pattern | None = None
    """A regular expression, such as `\\p{P}`, whose matches are left out, unless nothing else is left."""
    tokenizer_model: LocalPath | None = None
    """The SentencePiece model for `tokenization: sentencepiece`."""
    num_bands: PositiveInt | None = None
    """With `num_rows_per_band` and no threshold, the threshold is where such bands find half the pairs."""
    num_rows_per_band: PositiveInt | None = None
    """See `num_bands`."""

    @model_validator(mode="before")
    @classmethod
    def _derive_options(cls, options: Any) -> Any:
        derived: dict[str, Any] = (
            {"shingle_option": "char"} if options.get("tokenization") == "character" else {}
        )
        if (options.get("tokenization") == "sentencepiece") != bool(options.get("tokenizer_model")):
            raise ValueError("`tokenization: sentencepiece` and `tokenizer_model` need each other")
        match options.get("num_bands"), options.get("num_rows_per_band"):
            case int(bands), int(rows) if min(bands, rows) > 0 and "jaccard_threshold" not in options:
                derived["jaccard_similarity_threshold"] = round((1 - 0.5 ** (1 / bands)) ** (1 / rows), 3)
        return derived | options

    @cached_property
    def _sentencepiece(self) -> Any:
        try:
            import sentencepiece

            return sentencepiece.SentencePieceProcessor(model_file=self.tokenizer_model)
        except ImportError:
            raise UsageError(f"it needs sentencepiece. {install_hint('perplexity')}") from None
        except (OSError, RuntimeError) as error:
            raise UsageError(f"{self.tokenizer_model} is not a SentencePiece model.") from error

    def state(self) -> Mapping[str, str]:
        if not self.tokenizer_model:
            return super().state()
        self._sentencepiece  # noqa: B018 (a file that is no model is refused before any work)
        return {**super().state(), "sentencepiece_sha256": file_digest(Path(self.tokenizer_model))}

    def _shingles(self, texts: pa.ChunkedArray) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        from transforms.shared.canonical import canonical

        compared = pl.Series(canonical(texts)).fill_null("")
        if self.lowercase:
            compared = compared.str.to_lowercase()
        if self.ignore_pattern:
            import regex

            ignored = regex.compile(self.ignore_pattern)
            compared = _series(rest if (rest := ignored.sub("", text)).strip() else text for text in compared)
        if self.tokenization == "sentencepiece":
            compared = _series(" ".join(self._sentencepiece.encode(text, out_type=str)) for text in compared)
        counted = CAPITALS * (not self.lowercase) + SPACES * (
            self.tokenization in ("character", "punctuation")
        )
        if counted:
            compared = compared.str.replace_many([*counted], [chr(0xE000 + ord(each)) for each in counted])
        if self.tokenization == "punctuation":
            compared = compared.str.replace_all(r"\p{P}", " ").zip_with(
                compared.str.contains(r"\P{P}"), compared
            )
        return super()._shingles(pa.chunked_array([compared.to_arrow()]))


def _series(texts: Iterable[str]) -> pl.Series:
    return pl.Series([*texts], dtype=pl.String)
