import re
from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa

from transforms.base import Context, Filter, Verdict
from transforms.shared.operators import ALIASES
from transforms.text._latex import first_use

HEADING = re.compile(r"\\(?:part|chapter|(?:sub){0,2}section|(?:sub)?paragraph)\s*+\*?\s*+[\[{](?!#)")


class RemoveHeaderMapper(Filter):
    """Cuts all that comes before a LaTeX document's first heading, its title and abstract included.

    A heading is `\\part`, `\\chapter`, `\\section`, `\\paragraph` or one below those. One in a comment or in
    the preamble does not count. The definitions of macros go too, so put `expand_macro_mapper` first.
    """

    aliases: ClassVar[Mapping[str, str]] = ALIASES

    drop_no_head: bool = True
    """Remove a document that has no heading, as `no_heading`. Otherwise it stays whole."""

    def rewrites(self) -> list[str]:
        return [self.text_column]

    def judge(self, batch: pa.Table, context: Context) -> Verdict:
        texts = batch[self.text_column].to_pylist()
        starts = [first_use(HEADING, text or "") for text in texts]
        return Verdict(
            remove=[start is None and self.drop_no_head for start in starts],
            reason="no_heading",
            detail="it has no LaTeX heading",
            columns={self.text_column: [text and text[at:] for text, at in zip(texts, starts, strict=True)]},
        )
