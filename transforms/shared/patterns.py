"""The base of mappers that replace what they find, or else the matches of the user's regular expression."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, model_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.frames import pl
from transforms.shared.operators import TextMapper

Span = tuple[int, int]
WHOLE = "(?s)(.*)"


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
QuotedPattern = Annotated[str, AfterValidator(_without_python_quotes), AfterValidator(_compiles)]
"""One that may also be written `r'...'`."""


def check_replacement(pattern: str, replacement: str) -> None:
    if "\\" in replacement:
        import regex

        # The empty alternative makes a match, without which the groups are not looked up.
        try:
            regex.sub(f"{pattern}|", replacement, "")
        except (regex.error, IndexError) as error:
            raise ValueError(f"`repl` does not fit the pattern: {error}") from None


def substituted(texts: list[str | None], pattern: str, replacement: str) -> list[str | None]:
    import regex

    compiled = regex.compile(pattern, regex.DOTALL)
    return [None if text is None else compiled.sub(replacement, text) for text in texts]


class PatternMapper(TextMapper):
    version = 2
    candidate: ClassVar[str]
    """A pattern for Polars, which is fast and never backtracks. It must not look beyond its match."""

    pattern: QuotedPattern | None = None
    """A regular expression to replace instead, in the syntax of the `regex` package. `.` matches a line
    feed."""
    repl: str = ""
    """What replaces each match. `\\1` stands for the first group of `pattern`, or without one for all."""

    @staticmethod
    @abstractmethod
    def confirm(text: str, start: int, end: int) -> Span | None:
        """What to replace for the candidate `text[start:end]`, in view of its surroundings."""

    @model_validator(mode="after")
    def _check_replacement(self) -> Self:
        check_replacement(self.pattern or WHOLE, self.repl)
        return self

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column]
        if self.pattern is not None:
            return substituted(texts.to_pylist(), self.pattern, self.repl)

        candidates = pl.Series(texts).str.extract_all(self.candidate)
        has_any = (candidates.list.len() > 0).fill_null(False)
        if not has_any.any():
            return texts
        chosen = has_any.to_arrow()
        replaced = map(self._replaced, texts.filter(chosen).to_pylist(), candidates.filter(has_any).to_list())
        return pc.replace_with_mask(texts, chosen, pa.array([*replaced], texts.type))

    def _replaced(self, text: str, candidates: list[str]) -> str:
        pieces: list[str] = []
        copied = searched = 0
        for candidate in candidates:
            start = text.index(candidate, searched)
            searched = start + len(candidate)
            if start >= copied and (span := self.confirm(text, start, searched)):
                pieces += text[copied : span[0]], self._replacement(text[span[0] : span[1]])
                copied = span[1]
        return "".join([*pieces, text[copied:]])

    def _replacement(self, found: str) -> str:
        if "\\" not in self.repl:
            return self.repl
        import regex

        return regex.sub(WHOLE, self.repl, found, count=1)
