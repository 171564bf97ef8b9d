from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

import pyarrow as pa
from pydantic import NonNegativeInt, PositiveInt, model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import ALIASES
from transforms.shared.patterns import Pattern
from transforms.splitting import Splitter


class TextChunkMapper(Splitter):
    """Splits documents at a pattern, or into chunks of so many characters. Blank chunks are left out.

    To count tokens, use `doc_chunk`.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    split_pattern: Pattern | None = r"\n\n"
    """A regular expression. The text is cut at each match, or with `max_len` at the last that fits."""
    max_len: PositiveInt | None = None
    """The most characters in a chunk."""
    overlap_len: NonNegativeInt = 0
    """How many characters the next chunk repeats, where a cut is not at a match."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not (self.max_len or self.split_pattern):
            raise ValueError("it needs `max_len` or `split_pattern`")
        if self.max_len and self.overlap_len >= self.max_len:
            raise ValueError("`overlap_len` must be less than `max_len`")
        return self

    def split(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column].to_pylist()
        return [[chunk for chunk in self._chunks(text or "") if chunk and chunk.strip()] for text in texts]

    def _chunks(self, text: str) -> Iterator[str]:
        import regex

        pattern = regex.compile(self.split_pattern or "(?!)")
        if not self.max_len:
            yield from pattern.split(text)
            return
        at = 0
        while len(text) - at > self.max_len:
            window = text[at : at + self.max_len]
            cuts = [match.span() for match in pattern.finditer(window) if match.end()]
            end, following = cuts[-1] if cuts else (self.max_len, self.max_len - self.overlap_len)
            yield window[:end]
            at += following
        yield text[at:]
