from typing import Literal

import pyarrow as pa
from pydantic import field_validator

from transforms.base import Context
from transforms.columns import Values
from transforms.shared.operators import TextMapper
from transforms.text._latex import comments


class RemoveCommentsMapper(TextMapper):
    """Removes LaTeX's comments. A `%` that is escaped, verbatim, in a `\\url` or last on its line stays."""

    doc_type: str | list[Literal["tex", "md"]] = "tex"
    """It must name `tex`, since every text is read as LaTeX."""
    inline: bool = True
    """Remove comments that follow text on their line."""
    multiline: bool = True
    """Remove lines that hold only a comment."""

    @field_validator("doc_type")
    @classmethod
    def _is_latex(cls, kinds: str | list[str]) -> str | list[str]:
        if "tex" not in ([kinds] if isinstance(kinds, str) else kinds):
            raise ValueError("only the comments of 'tex' can be removed")
        return kinds

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        texts = batch[self.text_column].to_pylist()
        return [self._uncommented(text) if text and "%" in text else text for text in texts]

    def _uncommented(self, text: str) -> str:
        kept, copied = [], 0
        for start, end in comments(text):
            line = text.rfind("\n", 0, start) + 1
            if text[line:start].strip(" \t\ufeff"):
                if self.inline and end > start + 1:
                    kept.append(text[copied : start - (text[start - 1] in " \t")])
                    copied = end
            elif self.multiline:
                kept.append(text[copied:line])
                copied = end + (2 if text.startswith("\r\n", end) else 1)
        return "".join([*kept, text[copied:]])
