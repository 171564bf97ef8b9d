"""The base of mappers that replace the matches of a regular expression."""

from typing import Annotated, ClassVar, Self

import pyarrow as pa
from pydantic import AfterValidator, model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.frames import pl
from transforms.text._operator import TextMapper


def _compiles(pattern: str) -> str:
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return pattern


def _without_python_quotes(pattern: str) -> str:
    quoted = len(pattern) > 2 and pattern[:2] in ("r'", 'r"') and pattern[-1] == pattern[1]
    return pattern[2:-1] if quoted else pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
"""An option in the syntax of the `regex` package, as Data-Juicer takes it."""


class PatternMapper(TextMapper):
    default_pattern: ClassVar[str]
    """It must mean the same to Polars and to the `regex` package."""

    pattern: Annotated[str, AfterValidator(_without_python_quotes), AfterValidator(_compiles)] | None = None
    """Another regular expression, in the syntax of the `regex` package. `.` matches a line feed."""
    repl: str = ""
    """What replaces each match. `\\1` stands for its first group."""

    @model_validator(mode="after")
    def _check_replacement(self) -> Self:
        if "\\" in self.repl:
            import regex

            # The empty alternative makes a match, without which the groups are not looked up.
            try:
                regex.sub(f"{self.pattern or self.default_pattern}|", self.repl, "")
            except (regex.error, IndexError) as error:
                raise ValueError(f"`repl` does not fit the pattern: {error}") from None
        return self

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column]
        if self.pattern is None and "\\" not in self.repl:
            # Polars does not backtrack, which can take very long over one unlucky document.
            replaced = pl.Series(texts).str.replace_all(self.default_pattern, self.repl.replace("$", "$$"))
            return replaced.to_arrow()

        import regex

        pattern = regex.compile(self.default_pattern if self.pattern is None else self.pattern, regex.DOTALL)
        return [None if text is None else pattern.sub(self.repl, text) for text in texts.to_pylist()]
