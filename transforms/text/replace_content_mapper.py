from typing import Self

import pyarrow as pa
from pydantic import model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper
from transforms.shared.patterns import QuotedPattern, check_replacement, substituted


class ReplaceContentMapper(TextMapper):
    """Replaces the matches of regular expressions, one expression after the other."""

    pattern: QuotedPattern | list[QuotedPattern] = []
    """One or several, in the syntax of the `regex` package. `.` matches a line feed."""
    repl: str | list[str] = ""
    """What replaces each match, or a list with one for each pattern. `\\1` stands for the first group."""

    @property
    def _pairs(self) -> list[tuple[str, str]]:
        patterns = [self.pattern] if isinstance(self.pattern, str) else self.pattern
        replacements = [self.repl] * len(patterns) if isinstance(self.repl, str) else self.repl
        if len(patterns) != len(replacements):
            raise ValueError(f"`pattern` has {len(patterns)} entries, but `repl` has {len(replacements)}")
        return [*zip(patterns, replacements, strict=True)]

    @model_validator(mode="after")
    def _check_replacements(self) -> Self:
        for pattern, replacement in self._pairs:
            check_replacement(pattern, replacement)
        return self

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts: list[str | None] = batch[self.text_column].to_pylist()
        for pattern, replacement in self._pairs:
            texts = substituted(texts, pattern, replacement)
        return texts
