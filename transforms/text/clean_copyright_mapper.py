import re

import pyarrow as pa

from transforms.base import Context
from transforms.columns import Values
from transforms.text._operator import TextMapper

LEADING_COMMENTS = re.compile(r"(?:(?://|#|--).*+\n?|\n)*+")
COPYRIGHT = re.compile("copyright", re.IGNORECASE)


class CleanCopyrightMapper(TextMapper):
    """Removes the copyright header from source code.

    The first `/* */` comment goes if it holds the word "copyright". A text with no such comment loses
    its leading lines that are empty or start with `//`, `#` or `--`, whatever they say.
    """

    def rewrite(self, batch: pa.Table, context: Context) -> Values:
        return [text and _without_header(text) for text in batch[self.text_column].to_pylist()]


def _without_header(text: str) -> str:
    before, _, rest = text.partition("/*")
    comment, closed, after = rest.partition("*/")
    if closed:
        return before + after if COPYRIGHT.search(comment) else text
    return LEADING_COMMENTS.sub("", text, count=1)
